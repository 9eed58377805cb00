"""Compress and restore give back every value with its type, or refuse.

Each restored file is judged by a reader that nechain does not use for that job.
"""

import csv
import datetime as dt
import json
from decimal import Decimal

import openpyxl
import pyarrow as pa
import pytest
import xlsxwriter
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from pyarrow import parquet

import nechain as nc

NAMES = ["time", "source", "target"]
WORDS = st.text("ab é,;\"'=#<&\n0.-", max_size=5) | st.sampled_from(["007", "NA", "true", "1e3"])
FLOATS = st.floats(allow_nan=False, allow_infinity=False)
JSON_VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | FLOATS | WORDS,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(WORDS, inner, max_size=2),
    max_leaves=3,
)
MOMENTS = st.datetimes(dt.datetime(1700, 1, 1), dt.datetime(2200, 1, 1))
SECONDS = MOMENTS.map(lambda moment: moment.replace(microsecond=0))
SHEET_VALUES = [
    WORDS.filter(lambda word: word.strip() and not word.startswith("=")),
    *(st.booleans(), st.integers(-(10**15), 10**15), st.floats(-1e300, 1e300), SECONDS),
    SECONDS.map(dt.datetime.date),
    SECONDS.map(dt.datetime.time),
    st.integers(0, 10**7).map(lambda seconds: dt.timedelta(seconds=seconds)),
]
ARROW_VALUES = {
    pa.string(): WORDS,
    pa.bool_(): st.booleans(),
    pa.int8(): st.integers(-128, 127),
    pa.uint64(): st.integers(0, 2**64 - 1),
    pa.float32(): st.floats(width=32),
    pa.float64(): st.floats(),
    pa.binary(): st.binary(max_size=3),
    pa.binary(2): st.binary(min_size=2, max_size=2),
    pa.decimal128(30, 4): st.decimals(-(10**20), 10**20, places=4),
    pa.decimal256(50, 2): st.decimals(-(10**20), 10**20, places=2),
    pa.json_(): JSON_VALUES.map(json.dumps),
    pa.date32(): MOMENTS.map(dt.datetime.date),
    pa.time32("ms"): SECONDS.map(dt.datetime.time),
    pa.timestamp("us"): MOMENTS,
    pa.timestamp("ms", "+05:30"): SECONDS,
    pa.timestamp("us", "Europe/Paris"): MOMENTS,
    pa.duration("s"): st.integers(-(10**6), 10**6),
    pa.list_(pa.int32()): st.lists(st.integers(0, 9), max_size=2),
    pa.struct({"n": pa.int64(), "s": pa.string()}): st.fixed_dictionaries({"s": WORDS}),
    pa.map_(pa.string(), pa.int64()): st.dictionaries(WORDS, st.integers(0, 9), max_size=2),
}
ABSENT = object()


def write_csv(path, rows, types=None):
    with path.open("w", newline="", encoding="utf-8") as stream:
        csv.writer(stream).writerows(rows)


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as stream:
        return list(csv.reader(stream))


def write_jsonl(path, rows, types=None):
    pairs = (zip(rows[0], row, strict=True) for row in rows[1:])
    records = ({key: value for key, value in row if value is not ABSENT} for row in pairs)
    path.write_text("".join(json.dumps(record) + "\n" for record in records))


def read_jsonl(path):
    """The objects as text in one spelling, which tells 1 from 1.0, true and "1"."""
    lines = path.read_bytes().splitlines()
    return [json.dumps(json.loads(line), sort_keys=True) for line in lines]


def write_xlsx(path, rows, types=None, others=()):
    book = openpyxl.Workbook()
    for sheet, cells in [(book.active, rows), *((book.create_sheet(n), c) for n, c in others)]:
        for row in cells:
            sheet.append(row)
    book.save(path)


def read_xlsx(path):
    """Each filled cell. A sheet has one type for all numbers."""
    return [
        (sheet.title, cell.coordinate, cell.data_type, cell.value)
        for sheet in openpyxl.load_workbook(path)
        for row in sheet.iter_rows()
        for cell in row
        if cell.value is not None
    ]


def write_parquet(path, rows, types):
    schema = pa.schema(zip(rows[0], [pa.int64(), pa.string(), pa.string(), *types], strict=True))
    parquet.write_table(pa.table(list(map(list, zip(*rows[1:], strict=True))), schema=schema), path)


def read_parquet(path):
    table = parquet.read_table(path)
    return table.schema.types, repr(table.to_pylist())


WRITERS = {"csv": write_csv, "jsonl": write_jsonl, "xlsx": write_xlsx, "parquet": write_parquet}
READERS = {"csv": read_csv, "jsonl": read_jsonl, "xlsx": read_xlsx, "parquet": read_parquet}


@st.composite
def tables(draw, form):
    """Rows under a header, and for Parquet the types of the further columns."""
    types = draw(st.lists(st.sampled_from(list(ARROW_VALUES)), min_size=1, max_size=3))
    labels = ["a", "b", "007", "7"]
    if form == "parquet":
        cells = [st.none() | ARROW_VALUES[each] for each in types]
    elif form == "csv":
        cells = [WORDS | FLOATS.map(str) for _ in types]
    else:
        pool = SHEET_VALUES if form == "xlsx" else [JSON_VALUES, FLOATS, WORDS, st.just(ABSENT)]
        mixes = st.lists(st.sampled_from([*pool, st.none()]), min_size=1, max_size=3)
        cells = [st.one_of(draw(mixes)) for _ in types]
        labels += [7, 8, " b"]
    label = st.sampled_from(labels)
    rows = draw(st.lists(st.tuples(label, label, *cells), min_size=2, max_size=6))
    header = [*NAMES, *"pqr"[: len(types)]]
    timed = [[time, *row] for time, row in enumerate(rows, 1)]
    return [header, [0, "x", "y", *timed[0][3:]], *timed], types


def restored(source, suffix=None, additions=(), **options):
    archive, output = source.with_name("x.nec"), source.with_name(f"back{suffix or source.suffix}")
    nc.compress_file(source, archive, overwrite=True, fast=True, **options)
    for addition in additions:
        nc.append(archive, addition, **{k: v for k, v in options.items() if k == "block_events"})
    nc.decompress_file(archive, output, overwrite=True)
    return output


@pytest.mark.parametrize("appends", [False, True])
@pytest.mark.parametrize("form", WRITERS)
def test_generated_tables_come_back_or_are_refused(tmp_path, form, appends):
    write, read = WRITERS[form], READERS[form]
    whole, first, second = (tmp_path / f"{name}.{form}" for name in ("whole", "first", "second"))
    outcomes = []

    @settings(
        max_examples=20, derandomize=True, deadline=None, database=None, phases=[Phase.generate]
    )
    @given(tables(form), st.sampled_from([2, 1000]))
    def check(table, block_events):
        rows, types = table
        cut = 3 if appends else len(rows)
        write(whole, rows, types)
        write(first, rows[:cut], types)
        if appends:
            write(second, [rows[0], *rows[cut:]], types)
        try:
            options = {"columns": NAMES, "block_events": block_events}
            back = restored(first, additions=[second] * appends, **options)
        except nc.InputError:
            outcomes.append(False)
            return
        outcomes.append(True)
        assert read(back) == read(whole)
        assert nc.read(back, columns=NAMES) == nc.decompress(tmp_path / "x.nec")

    check()
    assert sum(outcomes) > 0.8 * len(outcomes)


def test_a_workbook_keeps_every_digit_its_title_and_its_other_sheets(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx") as book:
        book.add_worksheet("About").write_row(2, 1, ["a note", 4.5, True])
        sheet = book.add_worksheet("Mail")
        rows = [["Title"], [*NAMES, "p"], [1, "a", "b", 3e-12], [2, "b", "c", 0.1234567890123]]
        for place, row in enumerate([*rows, [3, "a", "c", "n/a"]], 1):
            sheet.write_row(place, 2, row)
        book.add_worksheet("Private").hide()
    back = restored(tmp_path / "x.xlsx")
    assert read_xlsx(back) == read_xlsx(tmp_path / "x.xlsx")
    assert [s.sheet_state for s in openpyxl.load_workbook(back)] == ["visible"] * 2 + ["hidden"]
    table = nc.decompress_table(tmp_path / "x.nec")
    assert table["p"].to_list() == [3e-12, 0.1234567890123, "n/a"]


@pytest.mark.parametrize(("cell", "what"), [("=1+1", "formulas"), ("#N/A", "error values")])
def test_what_a_workbook_cannot_get_back_is_refused(tmp_path, cell, what):
    write_xlsx(tmp_path / "x.xlsx", [[*NAMES, "p"], [1, "a", "b", cell]])
    with pytest.raises(nc.InputError, match=f"{what} .* would be lost"):
        nc.compress(tmp_path / "x.xlsx")
    assert nc.decompress(nc.compress(tmp_path / "x.xlsx", topology_only=True, fast=True)).nodes == 2


def test_another_sheet_of_an_appended_workbook_is_not_dropped(tmp_path):
    write_xlsx(tmp_path / "x.xlsx", [NAMES, [1, "a", "b"]])
    write_xlsx(tmp_path / "y.xlsx", [NAMES, [2, "a", "b"]], others=[("Notes", [["late"]])])
    with pytest.raises(nc.InputError, match=r"'late' in the sheet 'Notes'.* lost"):
        restored(tmp_path / "x.xlsx", additions=[tmp_path / "y.xlsx"])


def test_json_values_come_back_as_they_were(tmp_path):
    text = (
        '{"time":1,"source":"a","target":"b","w":1,"tags":["x"],"n":1700000000.123456789012}\n'
        '{"time":2,"source":"b","target":7,"w":2.5,"tags":[],"gap":null}\n'
    )
    (tmp_path / "x.jsonl").write_text(text)
    assert restored(tmp_path / "x.jsonl").read_text() == text
    table = nc.decompress_table(tmp_path / "x.nec")
    assert table.select("w", "tags").rows() == [(1, ["x"]), (2.5, [])]
    assert nc.read(table) == nc.read(tmp_path / "x.jsonl")
    with pytest.raises(nc.InputError, match="'target', whose values have several types"):
        restored(tmp_path / "x.jsonl", ".parquet")


def test_nested_fields_with_a_role_go_back_into_their_objects(tmp_path):
    lines = [
        f'{{"t":{t},"user":{{"name":"u{t}","age":3}},"host":{{"name":"h"}}}}\n' for t in (1, 2)
    ]
    for name, line in zip("xy", lines, strict=True):
        (tmp_path / f"{name}.jsonl").write_text(line)
    columns = "source=user.name,target=host.name"
    back = restored(tmp_path / "x.jsonl", additions=[tmp_path / "y.jsonl"], columns=columns)
    assert back.read_text() == "".join(lines)


@pytest.mark.parametrize(
    ("dtype", "value", "in_json", "in_sheet"),
    [
        (pa.decimal128(5, 2), Decimal("1.25"), "1.25", 1.25),
        (pa.decimal128(25, 1), Decimal(f"{10**20}.5"), f"{10**20}.5", f"{10**20}.5"),
        (pa.list_(pa.int64()), [1, 2], [1, 2], "[1,2]"),
        (pa.struct({"k": pa.string()}), {"k": "v"}, {"k": "v"}, '{"k":"v"}'),
        (pa.duration("us"), dt.timedelta(hours=30), "PT108000S", dt.timedelta(hours=30)),
        (pa.duration("ns"), 1, "PT0.000000001S", "PT0.000000001S"),
        (pa.float64(), 0.1 + 0.2, 0.1 + 0.2, 0.1 + 0.2),
        (pa.float64(), float("inf"), None, "inf"),
        (pa.binary(), b"\xff", None, None),
        (pa.list_(pa.binary()), [b"\xff"], None, None),
        (pa.map_(pa.string(), pa.binary()), {"k": b"\xff"}, None, None),
    ],
)
def test_parquet_types_in_other_formats(tmp_path, dtype, value, in_json, in_sheet):
    write_parquet(tmp_path / "x.parquet", [[*NAMES, "p"], [1, "a", "b", value]], [dtype])
    columns = "time,source,target"
    cell_in = {
        ".jsonl": lambda path: json.loads(path.read_text())["p"],
        ".xlsx": lambda path: openpyxl.load_workbook(path).active["D2"].value,
    }
    for suffix, expected in {".jsonl": in_json, ".xlsx": in_sheet}.items():
        if expected is None:
            with pytest.raises(nc.InputError, match=r"cannot hold .* column 'p'; use \.parquet"):
                restored(tmp_path / "x.parquet", suffix, columns=columns)
        else:
            assert (
                cell_in[suffix](restored(tmp_path / "x.parquet", suffix, columns=columns))
                == expected
            )
