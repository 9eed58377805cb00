import csv
import datetime as dt
import io
import xml.etree.ElementTree as ET
import zipfile

import networkx as nx
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from nechain.formats.options import ReadOptions
from nechain.formats.reading import parse
from nechain.formats.tables.writing import SEPARATORS, table_writer
from nechain.formats.writing import write_pieces, write_tables
from nechain.history.content import KINDS

TABLES = ["csv", "tsv", "csv.gz", "csv.xz", "jsonl", "parquet", "xlsx"]
FORMATS = [*TABLES, "gexf", "gexf.bz2", "dgs"]
AWKWARD = [
    *("=1+1", "<b>", "@x", "+x", "-x", "-5", "'=1", "''+a", "'", "'-5", "007", "7", "1e3", "NA"),
    *(
        "null",
        "a,b",
        'say "hi"',
        '"',
        " a",
        "a ",
        " ",
        "a\tb",
        "#tag",
        "% b",
        "é",
        "名",
        "a\\",
        "&",
    ),
    *("true", "source", "a;b", "http://x.test", "_x0041_", "a:b=c", "x > y"),
]
IN_DGS = [label + "b" * label.endswith("\\") for label in AWKWARD]
TIME_COLUMNS = {
    "whole": lambda step: step * 3 - 4,
    "huge": lambda step: 1700000000123456789 + step,
    "decimal": lambda step: step / 7,
    "tiny": lambda step: step * 1e-9,
    "date": lambda step: dt.date(2024, 2, 27) + dt.timedelta(step),
    "moment": lambda step: dt.datetime(2024, 3, 1) + dt.timedelta(microseconds=500_001 * step),
    "zoned": lambda step: dt.datetime(2024, 3, 1, tzinfo=dt.UTC) + dt.timedelta(hours=step),
}
SCHEMA = ["time", "event", "source", "target"]


def history_of(rows, kind="events", directed=True, multigraph=False):
    frame = pl.DataFrame(rows, schema=SCHEMA, orient="row", infer_schema_length=None)
    return nc.History.from_frame(frame, kind=kind, directed=directed, multigraph=multigraph)


@st.composite
def histories(draw, with_contacts=True, times=tuple(TIME_COLUMNS), awkward=AWKWARD):
    labels = draw(st.lists(st.sampled_from(awkward), min_size=1, max_size=4, unique=True))
    time = TIME_COLUMNS[draw(st.sampled_from(times))]
    changes = ["add_node", "remove_node", "add_edge", "add_edge", "remove_edge", "tick"]
    choices = [changes, [*changes, "contact"], ["contact", "contact", "tick"]]
    events = draw(st.sampled_from(choices if with_contacts else [changes]))
    node = st.sampled_from(labels)
    drawn = st.tuples(st.integers(0, 5), st.sampled_from(events), node, node)
    rows = [
        (time(step), event, None if event == "tick" else u, None if "node" in event else v)
        for step, event, u, v in draw(st.lists(drawn, min_size=1, max_size=25))
    ]
    return history_of(rows, draw(st.sampled_from(KINDS)), draw(st.booleans()), draw(st.booleans()))


@pytest.mark.parametrize("suffix", [suffix for suffix in FORMATS if "." not in suffix])
@settings(max_examples=15)
@given(data=st.data())
def test_what_is_written_reads_back_equal(suffix, data, tmp_path):
    numbers = ("whole", "huge", "decimal", "tiny")
    history = data.draw(histories(False, numbers, IN_DGS) if suffix == "dgs" else histories())
    path = tmp_path / f"history.{suffix}"
    nc.write(history, path)
    again = nc.read(path)
    assert again == history
    assert (again.multigraph, again.zoned) == (history.multigraph, history.zoned)
    assert suffix == "xlsx" or again.times.dtype.kind == history.times.dtype.kind


@pytest.mark.parametrize("suffix", FORMATS)
def test_awkward_labels_come_back_unchanged(suffix, tmp_path):
    labels = IN_DGS if suffix == "dgs" else [*AWKWARD, "two\nlines", "\n#x", "a\r\nb"]
    history = history_of([(1, "add_edge", label, "hub") for label in labels])
    nc.write(history, tmp_path / f"x.{suffix}")
    assert set(nc.read(tmp_path / f"x.{suffix}").labels) == {*labels, "hub"}


@pytest.mark.parametrize("suffix", ["csv", "parquet", "gexf"])
def test_a_lifetime_is_kept(suffix, tmp_path):
    history = history_of([(1, "contact", "a", "b"), (9, "contact", "b", "c")], "contacts")
    nc.write(history.with_lifetime(3), tmp_path / f"x.{suffix}")
    assert nc.read(tmp_path / f"x.{suffix}").track("edges").tolist() == [1, 1]


def test_csv_is_plain_and_runs_no_formula(tmp_path):
    rows = [(1, "contact", "=1+1", "-5"), (2, "contact", "@a", "<b>")]
    nc.write(history_of(rows, "contacts"), tmp_path / "x.csv")
    assert list(csv.reader(io.StringIO((tmp_path / "x.csv").read_text()))) == [
        SCHEMA,
        ["1", "contact", "'=1+1", "-5"],
        ["2", "contact", "'@a", "<b>"],
    ]


def test_csv_gains_a_column_only_for_what_is_not_assumed(tmp_path):
    history = history_of([(1, "add_edge", "a", "b")], "snapshots", directed=False)
    nc.write(history, tmp_path / "x.csv")
    assert pl.read_csv(tmp_path / "x.csv").columns == [*SCHEMA, "kind", "directed"]


@pytest.mark.parametrize("suffix", ["csv", "parquet", "xlsx"])
def test_a_guarded_label_survives_a_change_of_format(saved, tmp_path, suffix):
    write_tables([parse(saved("u,v,t / '=1,b,1"), ReadOptions())], tmp_path / f"x.{suffix}")
    assert nc.read(tmp_path / f"x.{suffix}").labels[0] == "=1"


def test_a_workbook_holds_no_formula_and_no_link(tmp_path):
    nc.write(history_of([(1, "add_edge", "=1+1", "http://x.test")]), tmp_path / "x.xlsx")
    with zipfile.ZipFile(tmp_path / "x.xlsx") as workbook:
        sheet = workbook.read("xl/worksheets/sheet1.xml")
    assert b"<f>" not in sheet
    assert b"hyperlink" not in sheet


@settings(max_examples=30)
@given(history=histories(with_contacts=False, times=("whole", "decimal", "date")))
def test_gexf_plays_the_same_graphs_without_our_instructions(history, tmp_path):
    nc.write(history.net(), tmp_path / "x.gexf")
    # ElementTree drops the processing instructions.
    tree = ET.parse(tmp_path / "x.gexf")
    tree.write(tmp_path / "bare.gexf")
    if history.net().events:
        bare = nc.read(tmp_path / "bare.gexf", multigraph=history.multigraph)
        for time in history.times[history.times >= bare.start]:
            assert nx.utils.graphs_equal(bare.at(time), history.at(time))


def test_networkx_reads_our_gexf(tmp_path):
    rows = [(1, "add_edge", "<b>", "b"), (4, "remove_edge", "<b>", "b")]
    nc.write(history_of(rows), tmp_path / "x.gexf")
    assert nx.read_gexf(tmp_path / "x.gexf", version="1.3").edges["<b>", "b"]["spells"] == [(1, 3)]


@pytest.mark.parametrize(
    ("name", "rows", "cause"),
    [
        ("x.dgs", [(1, "contact", "a", "b")], "cannot hold contacts"),
        ("x.dgs", [(dt.date(2024, 1, 1), "add_edge", "a", "b")], "cannot hold dates"),
        ("x.dgs", [(1, "add_edge", "a\nb", "b")], "line break"),
        ("x.gexf", [(1, "add_edge", "a\x01", "b")], "control character"),
        ("x.xlsx", [(1, "add_edge", "a" * 40_000, "b")], "at most 32,767"),
        ("x.csv", [(1, "add_edge", "", "b")], "label is empty"),
        ("x.png", [(1, "add_edge", "a", "b")], "must end in one of"),
    ],
)
def test_what_a_format_cannot_hold_is_refused_and_leaves_no_file(name, rows, cause, tmp_path):
    with pytest.raises(nc.NechainError, match=cause):
        nc.write(history_of(rows), tmp_path / name)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("suffix", TABLES)
def test_pieces_make_one_table(suffix, tmp_path):
    rows = [(time, "contact", f"n{time}", "hub") for time in range(6)]
    pieces = [history_of(rows[start : start + 2], "contacts", False) for start in (0, 2, 4)]
    write_pieces(iter(pieces), tmp_path / f"x.{suffix}")
    assert nc.read(tmp_path / f"x.{suffix}") == history_of(rows, "contacts", False)


@pytest.mark.parametrize(
    "text",
    [
        'Source,Target,Time,Note,Note\nb,a,5," x ","say ""hi"", go"\na,b,1,,=1+1\n',
        'u,v,t\n# first\na,"b\n# c",1\n# second\na,b,2\n# last\n',
        "% asym positive\n% 2 2 2\n1 2 1 100\n2 1 3 101\n",
        'Report\n\nfrom;to;t;w\n" a";b;1,5;2,50\n',
    ],
)
def test_a_table_is_written_back_as_it_came(text, tmp_path):
    (tmp_path / "in").write_text(text)
    write_tables([parse(tmp_path / "in", ReadOptions())], tmp_path / "out")
    assert (tmp_path / "out").read_text() == text


@pytest.mark.parametrize("suffix", ["csv", "tsv"])
@pytest.mark.parametrize(
    "label", ["=a", "+a", "-a", "@a", "'=a", "\ta", "a,b", "a\tb", "a\nb", "#a"]
)
@pytest.mark.parametrize("first", [False, True])
def test_one_awkward_cell_among_plain_ones_is_protected(tmp_path, suffix, label, first):
    path = tmp_path / f"x.{suffix}"
    cells = {"x": [label, "b"], "y": ["c", "d"]}
    frame = pl.DataFrame(cells).select(*("xy" if first else "yx"))
    with table_writer(path) as writer:
        writer.write(frame)
    written = pl.read_csv(
        path, separator=SEPARATORS[path.suffix], comment_prefix="#" * first or None
    )
    assert written["x"].to_list() == ["'" * (label[0] in "=+-@'\t") + label, "b"]
