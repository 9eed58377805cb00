"""Workbooks, Parquet, JSON and frames, as other programs write them."""

import datetime as dt
import json

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from pyarrow import parquet

import nechain as nc
from nechain.formats.options import ReadOptions
from nechain.formats.stream import read_batches

ENDS = {"source": ["a", "b"], "target": ["b", "c"]}


def workbook(path, columns, **cells):
    book = openpyxl.Workbook()
    for row in [list(columns), *zip(*columns.values(), strict=True)]:
        book.active.append(row)
    for address, value in cells.items():
        book.active[address] = value
    book.save(path)
    return path


def times(history):
    return history.to_frame()["time"].to_list()


@pytest.mark.parametrize("clocks", [("10:30", "09:00"), ("00:00:00", "23:59:59")])
def test_a_date_and_a_time_of_day_are_joined_as_in_csv(read, tmp_path, clocks):
    expected = read(
        "source,target,date,time / a,b,2020-01-01,{} / b,c,2020-06-01,{}".format(*clocks)
    )
    dates = [dt.date(2020, 1, 1), dt.date(2020, 6, 1)]
    columns = ENDS | {"date": dates, "time": list(map(dt.time.fromisoformat, clocks))}
    for source in (
        workbook(tmp_path / "x.xlsx", columns),
        pl.DataFrame(columns),
        pd.DataFrame(columns),
    ):
        assert times(nc.read(source)) == times(expected)


def test_a_workbook_keeps_dates_before_1900(tmp_path):
    dates = [dt.date(1850, 1, 2), dt.date(1900, 2, 1)]
    assert times(nc.read(workbook(tmp_path / "x.xlsx", ENDS | {"date": dates}))) == dates


@pytest.mark.parametrize("address", ["GS1048576", "XFD90000"])
def test_a_far_stray_cell_is_refused_by_its_address(tmp_path, address):
    path = workbook(tmp_path / "x.xlsx", ENDS | {"time": [1, 2]}, **{address: "x"})
    with pytest.raises(nc.TooLargeError, match=f"stray cell, such as {address}"):
        nc.read(path)


def test_a_far_cell_that_is_only_formatted_does_no_harm(tmp_path):
    book = openpyxl.load_workbook(workbook(tmp_path / "x.xlsx", ENDS | {"time": [1, 2]}))
    book.active["GS1048576"].number_format = "0.00"
    book.save(tmp_path / "x.xlsx")
    assert times(nc.read(tmp_path / "x.xlsx")) == [1, 2]


@pytest.mark.parametrize(
    "moments", [("1600-01-01", "1700-01-02"), ("2020-01-01", "9999-12-31T23:59:59.999999")]
)
def test_int96_times_keep_their_year(tmp_path, moments):
    expected = np.array(moments, "datetime64[us]")
    table = pa.table(ENDS | {"time": expected})
    parquet.write_table(table, tmp_path / "x.parquet", use_deprecated_int96_timestamps=True)
    assert times(nc.read(tmp_path / "x.parquet")) == expected.tolist()


def test_int96_times_keep_their_nanoseconds(tmp_path):
    table = pa.table(ENDS | {"time": np.array([1, 2], "datetime64[ns]")})
    parquet.write_table(table, tmp_path / "x.parquet", use_deprecated_int96_timestamps=True)
    assert nc.read(tmp_path / "x.parquet").times.view(np.int64).tolist() == [1, 2]


@pytest.mark.parametrize("offset", ["+05:30", "-03:30", "+02:00"])
def test_a_fixed_offset_becomes_utc(tmp_path, offset):
    moments = pd.to_datetime([f"2020-01-0{day}T10:00{offset}" for day in (1, 2)])
    frame = pd.DataFrame(ENDS | {"time": moments})
    frame.to_parquet(tmp_path / "x.parquet")
    for source in (tmp_path / "x.parquet", frame, pa.table(frame)):
        assert times(nc.read(source)) == list(moments)


@pytest.mark.parametrize("unit", ["M", "Q", "Q-MAR", "Y", "Y-JUN", "W", "W-WED", "D", "h", "min"])
def test_a_period_becomes_its_start(tmp_path, unit):
    periods = pd.period_range("2020-01-15", periods=2, freq=unit)
    frame = pd.DataFrame(ENDS | {"time": periods})
    frame.to_parquet(tmp_path / "x.parquet")
    for source in (tmp_path / "x.parquet", frame, frame.set_index("time")):
        assert list(map(pd.Timestamp, times(nc.read(source)))) == list(periods.start_time)


def test_dotted_names_select_nested_fields(saved, tmp_path):
    records = [
        {"meta": {"at": {"s": t}}, "user": {"name": f"u{t}"}, "host": {"os.name": "h"}}
        for t in (1, 2, 3)
    ]
    lines = saved(" / ".join(map(json.dumps, records)), "x.jsonl")
    pl.DataFrame(records).write_parquet(tmp_path / "x.parquet")
    columns = "time=meta.at.s,source=user.name,target=host.os.name"
    expected = [(t, f"u{t}", "h") for t in (1, 2, 3)]
    for source in (lines, tmp_path / "x.parquet", records, pd.DataFrame(records)):
        frame = nc.read(source, columns=columns).to_frame()
        assert frame.select("time", "source", "target").rows() == expected
    batches = read_batches(lines, ReadOptions(columns=columns), batch_bytes=90)
    assert [label for table in batches for label in table.events()["source"]] == ["u1", "u2", "u3"]


def test_whole_objects_are_not_taken_for_labels(read):
    line = '{"time":1,"source":{"ip":"a","port":1},"destination":{"ip":"b","port":2}}'
    with pytest.raises(nc.InputError, match=r"--columns source=source\.ip"):
        read(line, "x.jsonl")
    assert read(line, "x.jsonl", columns="source=source.ip,target=destination.ip").nodes == 2


def test_nan_and_infinity_as_python_writes_them_are_empty_cells(saved):
    spell = {"source": 'a "NaN"', "target": "NaN", "start": 1, "end": np.inf, "score": np.nan}
    path = saved(json.dumps(spell), "x.jsonl")
    history = nc.read(path)
    assert list(history.at(history.end).edges()) == [('a "NaN"', "NaN")]
    with pytest.raises(nc.InputError, match="NaN and Infinity values would be lost"):
        nc.compress(path)
