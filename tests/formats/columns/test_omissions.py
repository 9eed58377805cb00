"""A column that changes the times or the kind of event is used, or the table is refused."""

import datetime as dt
from contextlib import suppress

import numpy as np
import pandas as pd
import polars as pl
import pytest
import xlsxwriter

import nechain as nc
from nechain.formats.columns.guessing import AmbiguousColumnsError

MOMENTS = [dt.datetime(2024, 1, 1, 23, 0), dt.datetime(2024, 1, 2, 1, 0)]
ENDS = {"source": ["a", "b"], "target": ["b", "c"]}


def edge_counts(history):
    return dict(zip(history.times.tolist(), history.track("edges").tolist(), strict=True))


@pytest.mark.parametrize(
    "text",
    [
        "source,target,date,time / a,b,2024-01-01,23:00 / b,c,2024-01-02,1:00",
        "date,time,source,target / 2024-01-01,2300,a,b / 2024-01-02,0100,b,c",
        "date,time,source,target / 20240101,230000,a,b / 20240102,010000,b,c",
        "date,time,source,target / 20240101,23:00:00,a,b / 20240102,01:00:00,b,c",
        "day;time;from;to / 01.01.2024;2300;a;b / 02.01.2024;0100;b;c",
        "date,hour,source,target / 2024-01-01,23,a,b / 2024-01-02,1,b,c",
        "date,hhmm,source,target / 2024-01-01,2300,a,b / 2024-01-02,100,b,c",
        "u,v,call_date,call_time / a,b,2024-01-01,11:00 PM / b,c,2024-01-02,1:00 AM",
        "time,u,v,sent_on / 23:00,a,b,2024-01-01 00:00:00 / 01:00,b,c,2024-01-02 00:00:00",
        "u,v,date,time,duration / a,b,2024-01-01,23:00,0:10 / b,c,2024-01-02,01:00,0:20",
        "# u v date time / a b 2024-01-01 23:00 / b c 2024-01-02 01:00",
        "20240101,230000,a,b / 20240102,010000,b,c",
        "a b 2024-01-01 2300 / b c 2024-01-02 0100",
    ],
)
def test_a_date_and_a_time_of_day_are_joined(read, text):
    history = read(text)
    assert (history.times.tolist(), history.to_frame()["source"].to_list()) == (MOMENTS, ["a", "b"])


@pytest.mark.parametrize("as_date", [dt.datetime.date, lambda moment: moment.replace(hour=0)])
@pytest.mark.parametrize(
    "as_clock", [dt.datetime.time, lambda m: dt.timedelta(hours=m.hour), lambda m: f"{m:%H:%M}"]
)
@pytest.mark.parametrize("library", [pl, pd])
def test_frames_with_a_date_and_a_time_of_day(library, as_date, as_clock):
    times = {"date": list(map(as_date, MOMENTS)), "time": list(map(as_clock, MOMENTS))}
    assert nc.read(library.DataFrame(ENDS | times)).times.tolist() == MOMENTS


def test_a_workbook_with_a_date_and_a_time_of_day(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        sheet = book.add_worksheet()
        day, clock = (book.add_format({"num_format": form}) for form in ("yyyy-mm-dd", "hh:mm"))
        sheet.write_row(0, 0, ["source", "target", "date", "time"])
        for row, moment in enumerate(MOMENTS, 1):
            sheet.write_row(row, 0, ["a", "b"])
            sheet.write_datetime(row, 2, moment.date(), day)
            sheet.write_datetime(row, 3, moment.time(), clock)
    assert nc.read(tmp_path / "x.xlsx").times.tolist() == MOMENTS


@pytest.mark.parametrize(
    "text",
    [
        "date,time,u,v / 2024-01-01,2300,a,b / 2024-01-02,100,b,c",
        "date,time,u,v / 20240101,230000,a,b / 20240102,10000,b,c",
    ],
)
def test_numbers_that_may_be_seconds_are_joined_only_on_request(read, text):
    with pytest.raises(nc.InputError, match="--columns time=date,clock=time"):
        read(text)
    assert read(text, columns="time=date,clock=time").times.tolist() == MOMENTS
    assert len(read(text, columns="time=date").times) == 2


@pytest.mark.parametrize(
    "text",
    [
        "day,time,u,v / Mon,900,a,b / Tue,800,b,c",
        "year,month,day,time,u,v / 2024,1,1,23:00,a,b / 2024,1,2,01:00,b,c",
        "year,quarter,u,v / 2024,2,a,b / 2024,1,b,c",
        "date,hour,minute,u,v / 2024-01-01,23,5,a,b / 2024-01-01,23,1,b,c",
        "date,seconds,u,v / 2024-01-01,82800,a,b / 2024-01-01,3600,b,c",
        "ts,usec,u,v / 1700000000,900,a,b / 1700000000,5,b,c",
        "time,time_ms,u,v / 2024-01-01T10:00:00,900,a,b / 2024-01-01T10:00:00,5,b,c",
        "date,sent,u,v / 2024-01-01,2024-01-01 23:00,a,b / 2024-01-01,2024-01-01 01:00,b,c",
        "time,tz,u,v / 2024-01-01 10:00,+01:00,a,b / 2024-01-01 11:00,+05:00,b,c",
        "a b 2024-01-01 9:30 PM / b c 2024-01-01 10:30 AM",
        "a,b,20240101,230000 / b,c,20240102,10000",
    ],
)
def test_a_part_of_the_time_is_never_left_out(read, text):
    with pytest.raises(nc.InputError, match="--columns "):
        read(text)


@pytest.mark.parametrize(
    "header", ["time,u,v,day", "time,u,v,birth_year", "time,u,v,latency_ms", "time,u,v,hour"]
)
def test_columns_that_add_nothing_to_the_time_are_only_data(read, header):
    rows = (f"{1000 * n},a{n},b,{n // 10}" for n in range(30))
    assert read(" / ".join([header, *rows])).times.tolist() == list(range(0, 30_000, 1000))


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("time,source,target / 10:15:01,a,b / 10:15:02,b,c", [36901, 36902]),
        ("time,source,target / 12:05 AM,a,b / 12:05 pm,b,c", [300, 43500]),
        ("a b 0:00:01.25 / b c 25:00:00", [1.25, 90000]),
    ],
)
def test_times_of_day_alone_are_seconds(read, text, times):
    assert read(text).times.tolist() == times


def test_a_frame_with_times_of_day_alone():
    clocks = [dt.time(0, 1), dt.time(0, 1, 1)]
    assert nc.read(pl.DataFrame(ENDS | {"time": clocks})).times.tolist() == [60, 61]


def test_times_of_day_that_run_past_midnight_are_refused(read):
    text = "time,u,v / 23:59:59,a,b / 00:00:01,b,c"
    with pytest.raises(nc.InputError, match=r"row 3.*day after.*same_day"):
        read(text)
    assert read(text, time_format="same_day").times.tolist() == [1, 86399]


@pytest.mark.parametrize("year", [1601, 2500])
def test_a_year_never_wraps_round(read, year):
    text = f"u,v,t / a,b,{year}-01-01T00:00:00.0000000 / b,c,2020-01-02T00:00:00.123456"
    assert dt.datetime(year, 1, 1) in read(f"{text}0").times.tolist()
    with pytest.raises(nc.InputError, match=f"row 2: the time '{year}.*outside the years"):
        read(f"{text}7")
    first, last = sorted([f"{year}-01-01", "2020-01-02 00:00:00.1234567"])
    with pytest.raises(nc.InputError, match="outside the years"):
        read(f"u,v,start,end / a,b,{first},{last}")


@pytest.mark.parametrize(
    "bounds",
    [
        "2020-01-01 00:00:00.0000000,9999-12-31 23:59:59.9999999",
        "2020-01-01 00:00:00.1234567,9999-12-31",
        "2020-01-01T00:00:00Z,9999-12-31T23:59:59Z",
        "01/31/2020,12/31/9999",
    ],
)
def test_a_spell_that_ends_in_9999_lasts(read, bounds):
    history = read(f"source,target,start,end / a,b,{bounds}")
    assert history.track("edges").tolist() == [1]
    assert history.format_time(history.start).startswith("2020-01")


def test_a_typed_end_in_9999_lasts():
    bounds = {"start": MOMENTS, "end": [dt.datetime.max, dt.datetime(2025, 1, 1)]}
    assert nc.read(pl.DataFrame(ENDS | bounds)).track("edges").tolist() == [1, 2, 1]


@pytest.mark.parametrize(
    ("name", "add", "remove"),
    [
        ("increment", 1, -1),
        ("Increment", 1.0, -1.0),
        ("replace", 1, 0),
        ("replace", "TRUE", "FALSE"),
    ],
)
def test_increments_and_replacements_are_events(read, name, add, remove):
    history = read(f"time,sender,receiver,{name} / 1,a,b,{add} / 2,b,c,{add} / 3,a,b,{remove}")
    assert (history.kind, list(history.at(3).edges())) == ("events", [("b", "c")])


def test_an_edge_lasts_until_its_increments_cancel(read):
    history = read("t,u,v,increment / 1,a,b,1 / 2,a,b,1 / 3,a,b,-1 / 4,a,b,-1")
    assert [history.at(time).has_edge("a", "b") for time in (3, 4)] == [True, False]


def test_increments_that_never_remove_are_contacts(read):
    assert read("t,u,v,increment / 1,a,b,1 / 2,a,b,2").kind == "contacts"


@pytest.mark.parametrize(
    ("text", "option"),
    [
        ("t,u,v,delta / 1,a,b,1 / 2,a,b,-1", "increment=delta"),
        ("t,u,v,active / 1,a,b,1 / 2,a,b,0", "replace=active"),
        ("a b 1 1700000000 / a b -1 1700000005", "increment=column_3"),
    ],
)
def test_a_column_that_may_add_and_remove_is_refused(read, text, option):
    with pytest.raises(nc.InputError, match=f"--columns {option}.*--kind contacts"):
        read(text)
    assert read(text, columns=option).track("edges").tolist() == [1, 0]
    assert read(text, kind="contacts").events == 2


def test_signed_ratings_are_contacts_and_other_increments_are_refused(read):
    assert read("t,u,v,sign / 1,a,b,1 / 2,b,c,-1").kind == "contacts"
    with pytest.raises(nc.InputError, match=r"row 2: the increment '3'.*--kind contacts"):
        read("t,u,v,increment / 1,a,b,3 / 2,a,b,-1")


@pytest.mark.parametrize(
    "text",
    [
        "onset,terminus,tail,head,onset.censored,terminus.censored / "
        "0,5,1,2,TRUE,FALSE / 2,10,2,3,FALSE,TRUE / 4,10,1,3,FALSE,TRUE",
        "u,v,start,end,censored / 1,2,0,5,0 / 2,3,2,10,1 / 1,3,4,10,1",
    ],
)
def test_a_censored_end_is_no_removal(read, text):
    assert edge_counts(read(text)) == {0: 1, 2: 2, 4: 3, 5: 2, 10: 2}


def test_censored_nodes_stay(read, saved):
    nodes = saved("vertex.id,onset,terminus,terminus.censored / a,0,9,TRUE / b,0,4,FALSE", "n.csv")
    history = read("u,v,start,end / a,b,1,2", node_table=nodes)
    assert (history.end, list(history.at(9))) == (9, ["a"])


def test_a_flag_of_unknown_sense_is_refused(read):
    text = "u,v,start,end,status / a,b,0,5,1 / b,c,2,10,0"
    with pytest.raises(nc.InputError, match=r"censored=status.*observed=status"):
        read(text)
    assert edge_counts(read(text, columns="observed=status")) == {0: 1, 2: 2, 5: 1, 10: 1}


@pytest.mark.parametrize(
    "order", ["u v t", "t u v", "u t v", "u v w t", "t u v w", "u v t w", "w u v t"]
)
def test_five_rows_without_a_header_are_read_rightly_or_refused(order):
    random = np.random.default_rng(0)
    for _ in range(25):
        nodes, span = random.choice([5, 20, 200]), random.choice([10, 100, 10_000])
        u, v = np.transpose([random.choice(nodes, 2, replace=False) + 1 for _ in range(5)])
        t = random.integers(1, span, 5)
        columns = {"u": u, "v": v, "w": random.integers(1, 6, 5)}
        columns["t"] = np.sort(t) if random.random() < 0.7 else t
        rows = np.transpose([columns[name] for name in order.split()]).tolist()
        with suppress(AmbiguousColumnsError):
            assert nc.read(rows) == nc.read({name: columns[name] for name in "uvt"})


def test_a_duration_is_no_time_of_day(read):
    waits = [dt.timedelta(days=5)] * 2
    assert nc.read(pl.DataFrame(ENDS | {"time": [1, 2], "wait": waits})).times.tolist() == [1, 2]
    with pytest.raises(nc.InputError, match="clock=wait"):
        read("u,v,date,wait / a,b,2024-01-01,0:10")


@pytest.mark.parametrize("name", ["source", "censored"])
@pytest.mark.parametrize("value", [[1], {"a": 1}, dt.timedelta(hours=1)])
def test_a_column_of_an_unfit_type_gets_a_message(name, value):
    with pytest.raises(nc.InputError):
        nc.read(pl.DataFrame(ENDS | {"start": [1, 2], "end": [3, 4], name: [value] * 2}))
