import datetime as dt
import gzip
import io
import sys
import zipfile

import numpy as np
import polars as pl
import pytest
import xlsxwriter

import nechain as nc

HEADER = "source,target,time / "
CLEAN = HEADER + "ann,bob,1.5 / bob,cy,2 / cy,ann,30"


def pairs(history):
    return history.to_frame().select("source", "target").rows()


def edges_at(history, time):
    return sorted(history.at(time).edges())


@pytest.mark.parametrize(
    ("rows", "labels"),
    [
        ("007,7,1 / 07,7,2 / 1e3,1000,3", {"007", "7", "07", "1e3", "1000"}),
        ("9007199254740993,9007199254740992,1.5", {"9007199254740993", "9007199254740992"}),
        ("NA,null,1 / nan,NA,2", {"NA", "null", "nan"}),
        ('a#1,b,1 / "Smith, J",b,2', {"a#1", "b", "Smith, J"}),
        ("#tag,b,1 / %50,b,2 / #1,b,3", {"#tag", "%50", "#1", "b"}),
        ("5\" disk,b,1 / O'Neil,b,2", {'5" disk', "O'Neil", "b"}),
        ('" a",a,1 / "two\nlines",a ,2', {" a", "a", "two\nlines"}),
        ("from,to,1 / to,u,2", {"from", "to", "u"}),
    ],
)
def test_labels_come_back_as_typed(read, rows, labels):
    history = read(HEADER + rows)
    assert set(history.labels) == labels
    assert history.events == rows.count(" / ") + 1


def test_a_text_id_after_many_numbers_is_read(read):
    history = read(HEADER + " / ".join(f"{n},{n + 1},{n}" for n in range(300)) + " / x,1,301")
    assert (history.events, pairs(history)[-1]) == (301, ("x", "1"))


def test_rows_are_sorted_stably(read):
    assert pairs(read(HEADER + "a,b,5 / z,c,1 / b,c,1")) == [("z", "c"), ("b", "c"), ("a", "b")]


def test_repeats_and_loops_are_contacts(read):
    history = read(HEADER + "a,b,1 / a,b,1 / a,a,2")
    assert (history.events, history.track("triangles").tolist()) == (3, [0, 0])


def test_zones_are_compared_as_instants(read):
    history = read(HEADER + "b,c,2024-03-01T10:30:00Z / a,b,2024-03-01T12:00:00+02:00")
    assert pairs(history) == [("a", "b"), ("b", "c")]
    assert history.format_time(history.start) == "2024-03-01T10:00:00Z"


def test_nanoseconds_stay_apart(read):
    history = read(HEADER + "a,b,1700000000123456789 / a,b,1700000000123456790")
    assert history.times.tolist() == [1700000000123456789, 1700000000123456790]


@pytest.mark.parametrize(
    ("cells", "time_format", "first"),
    [
        (["2024-03"], None, "2024-03-01"),
        (["2024-03-01", "2024-03-01 12:30"], None, "2024-03-01T00:00:00"),
        (["2024-03-01 12:30:05.123456789"], None, "2024-03-01T12:30:05.123456789"),
        (["2024-03-01 12:30:05 UTC", "2024-03-01 15:00:00 +0100"], None, "2024-03-01T12:30:05Z"),
        (["03/04/2024", "13/04/2024"], None, "2024-04-03"),
        (["3/4/2024 1:05 PM", "3/13/2024 1:05 PM"], None, "2024-03-04T13:05:00"),
        (["20240301T123005Z"], None, "2024-03-01T12:30:05Z"),
        (["03.04.2024"], None, "2024-04-03"),
        (["2024/04/03 10:00:00"], None, "2024-04-03T10:00:00"),
        (["3 Apr 2024"], None, "2024-04-03"),
        (["03/04/2024"], "%m/%d/%Y", "2024-03-04"),
        (["03/04/24 10:00:01.5"], "%d/%m/%y %H:%M:%S.%f", "2024-04-03T10:00:01.5"),
        (["20240403"], "%Y%m%d", "2024-04-03"),
        (["1999"], "%Y", "1999-01-01"),
        (["86400.5"], "unix", "1970-01-02T00:00:00.5Z"),
        (["86400000"], "unix_ms", "1970-01-02T00:00:00Z"),
        (["-1e3", "2"], None, -1000.0),
    ],
)
def test_times_in_their_many_forms(read, cells, time_format, first):
    history = read(HEADER + " / ".join(f"a,b,{cell}" for cell in cells), time_format=time_format)
    assert history.format_time(history.start) == first


def test_a_date_and_a_time_of_day_are_joined(read):
    history = read("Date,Time,From,To / 2024-03-01,09:30,a,b")
    assert history.times.tolist() == [dt.datetime(2024, 3, 1, 9, 30)]
    assert read("a b 2024-03-01 09:30:00") == history


def test_events_apply_in_file_order(read):
    history = read("time,event,source,target / 1,add_edge,a,b / 1,remove_edge,a,b")
    assert (history.kind, edges_at(history, 1)) == ("events", [])


@pytest.mark.parametrize(("add", "remove"), [("+", "-"), ("ADD", "Delete"), ("1", "-1")])
def test_short_event_words(read, add, remove):
    history = read(f"t,op,u,v / 1,{add},a,b / 1,{add},c, / 2,{remove},a,b / 3,{remove},c,")
    assert history.track("edges").tolist() == [1, 0, 0]
    assert history.track("nodes").tolist() == [3, 3, 2]


def test_an_event_column_of_other_words_is_only_data(read):
    history = read("time,event,source,target / 1,login,a,b / 2,call,a,b")
    assert (history.kind, history.events) == ("contacts", 2)


def test_contradictions_are_counted_or_refused(read):
    text = "time,event,source,target / 1,add_edge,a,b /  / 2,add_edge,a,b"
    assert "1 add of an edge that was there" in read(text).notes[-1]
    with pytest.raises(nc.InputError, match=r"table\.csv, row 4: adds an edge"):
        read(text, strict=True)


@pytest.mark.parametrize("never", ["", "Inf", "NA"])
def test_spells_are_half_open(read, never):
    history = read(f"source,target,start,end / a,b,1,3 / b,c,2,{never}")
    assert [edges_at(history, time) for time in (1, 2, 3, 99)] == [
        [("a", "b")],
        [("a", "b"), ("b", "c")],
        [("b", "c")],
        [("b", "c")],
    ]


def test_a_spell_without_length_is_a_contact(read):
    assert read("tail,head,onset,terminus / a,b,2,2").to_frame().rows() == [
        (2, "contact", "a", "b")
    ]


def test_a_table_of_node_spells(read, saved):
    nodes = saved("Vertex_ID,onset,terminus / a,0,9 / b,0,4 / lone,2,", "nodes.csv")
    history = read("source,target,start,end / a,b,1,7", node_table=nodes)
    assert history.times.tolist() == [0, 1, 2, 4, 7, 9]
    assert history.track("nodes").tolist() == [2, 2, 3, 2, 2, 1]
    assert history.track("edges").tolist() == [0, 1, 1, 0, 0, 0]


def test_snapshots_in_one_table(read):
    text = HEADER + "a,b,1 / b,a,1 / lone,,1 / a,b,2 / b,a,2 / lone,,2 / ,,3"
    history = read(text, kind="snapshots")
    assert not history.directed
    assert history.track("nodes").tolist() == [3, 3, 0]


def test_a_table_that_may_be_snapshots_says_so(read):
    ring = [f"n{n},n{(n + 1) % 5},{year}" for year in (2001, 2002) for n in range(5)]
    assert "--kind snapshots" in read("source,target,year / " + " / ".join(ring)).notes[1]
    assert len(read(CLEAN).notes) == 1


def test_the_weight_threshold(read):
    text = "source,target,time,weight / a,b,1,5 / b,c,1,0.5 / b,c,2,1"
    assert pairs(read(text, min_weight=1)) == [("a", "b"), ("b", "c")]
    assert read(text, min_weight=2, kind="snapshots").track("edges").tolist() == [1, 0]
    assert read("a b 5 1262454010 / b c 1 1262454020", min_weight=2).events == 1


def test_shaping_on_the_way_in(read):
    text = HEADER + "web-1,db-1,1 / web-2,db-1,12 / web-2,x,13 / web-3,db-2,25"
    history = read(text, rename=r"-\d+$", nodes=["web", "db"], start=10, every=10)
    assert history.to_frame().drop("event").rows() == [(10, "web", "db"), (20, "web", "db")]
    with pytest.raises(TypeError, match="evry"):
        read(text, evry=1)


@pytest.mark.parametrize(
    ("first_line", "kind", "directed", "nodes"),
    [
        ("% sym unweighted", "contacts", False, 2),
        ("% asym signed", "contacts", True, 2),
        ("% bip signed", "contacts", False, 2),
        ("% sym dynamic", "events", False, 2),
    ],
)
def test_konect(read, first_line, kind, directed, nodes):
    history = read(f"{first_line} / % 2 2 2 / 1 2\t+1\t5 / 1 2\t-1\t6", "out.x")
    assert (history.kind, history.directed, history.nodes) == (kind, directed, nodes)
    assert history.times.tolist() == [5, 6]


def test_the_sides_of_a_bipartite_konect_file_stay_apart(read):
    assert read("% bip unweighted / 1 1 1 5").nodes == 2


@pytest.mark.parametrize(
    "text",
    [
        "\ufeffsource,target,time\r\nann,bob,1.5\r\nbob,cy,2\r\ncy,ann,30",
        "source,target,time\rann,bob,1.5\rbob,cy,2\rcy,ann,30",
        " / SRC\tDst\tTimestamp /  / ann\tbob\t1.5 /    / bob\tcy\t2 / cy\tann\t30 / \t\t",
        "Mail from Ann to Bob / Exported,2024-01-01 /  / " + CLEAN,
        "sep=; / from;to;t / ann;bob;1,5 / bob;cy;2 / cy;ann;30",
        'u , v , t / ann , "bob" ,1.5 /  bob, cy, 2 / "cy","ann","30"',
        't   i   j / 1.5  ann\tbob  /   2  bob  cy / 30 "cy" ann',
        "# a note / # FromNodeId ToNodeId Time / ann bob 1.5 / # it's \"odd / bob cy 2 / cy ann 30",
        "#time|sender|recipient / 1.5|ann|bob / 2|bob|cy / 30|cy|ann",
        "source,target,time, / ann,bob,1.5, / bob,cy,2,,, / cy,ann,30",
        "id,person1,person2,created_at / 1,ann,bob,1.5 / 2,bob,cy,2 / 3,cy,ann,30",
        "source,from,to,time / mail,ann,bob,1.5 / mail,bob,cy,2 / chat,cy,ann,30",
        "giver,taker,moment / ann,bob,1.5 / bob,cy,2 / cy,ann,30",
        "ann,bob,1.5 / bob,cy,2 / cy,ann,30",
        '{"src":"ann","dst":"bob","t":1.5} /  / {"t":2,"src":"bob","dst":"cy","x":[1]} / '
        '{"src":"cy","dst":"ann","t":30}',
        '[{"u":"ann","v":"bob","t":1.5},{"u":"bob","v":"cy","t":2},{"u":"cy","v":"ann","t":30}]',
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text, "saved.txt") == read(CLEAN)


@pytest.mark.parametrize(
    "columns",
    ["_,time,target,source", ["_", "t", "dst", "src"], {"time": "B", "source": "d", "target": "c"}],
)
def test_columns_as_given(read, columns):
    text = "a,b,c,d / x,1.5,bob,ann / x,2,cy,bob / x,30,ann,cy"
    assert read(text, columns=columns) == read(CLEAN)


def test_compressed_and_piped(read, saved, tmp_path, monkeypatch):
    data = saved(CLEAN).read_bytes()
    with zipfile.ZipFile(tmp_path / "x.zip", "w") as archive:
        archive.writestr("x/table.csv", data)
        archive.writestr("x/README.txt", "About these data")
        archive.writestr("__MACOSX/._table.csv", b"\0")
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(gzip.compress(data))))
    assert read(gzip.compress(data), "no-suffix") == nc.read(tmp_path / "x.zip") == read(CLEAN)
    assert nc.read("-") == read(CLEAN)


def test_a_workbook_with_a_title_dates_and_mixed_labels(tmp_path):
    with xlsxwriter.Workbook(tmp_path / "x.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        book.add_worksheet("Notes").write(0, 0, "About")
        sheet = book.add_worksheet("Mail")
        sheet.write(1, 1, "Who wrote to whom")
        rows = [
            ("From", "To", "Date"),
            (7, "007 ", dt.date(2024, 3, 1)),
            ("NA", 7, dt.date(2024, 3, 2)),
        ]
        for place, row in enumerate(rows, 3):
            sheet.write_row(place, 1, row)
    history = nc.read(tmp_path / "x.xlsx")
    assert pairs(history) == [("7", "007"), ("NA", "7")]
    assert history.start == np.datetime64("2024-03-01")
    with pytest.raises(nc.InputError, match="no sheet 'Post', only Notes, Mail"):
        nc.read(tmp_path / "x.xlsx", sheet="Post")


def test_labels_that_look_alike_stay_apart_with_a_note(read):
    history = read(HEADER + "Zo\u00eb,Zoe\u0308,1")
    assert history.nodes == 2
    assert "Unicode form" in history.notes[1]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (b"", "is empty"),
        ("source,target,time", "has a header but no rows"),
        (HEADER + "a,b,1 /  / a,,1", "row 4: the target is empty"),
        ("# c / u,v,t / a,b,", r"row 3: the time \(t\) is empty"),
        (HEADER + "a,b,1 / a,b,soon", "row 3: the time 'soon' cannot be read"),
        ("u;v;t / a;b;950 / a;b;1.200", "row 3: the point in '1.200' may mark thousands"),
        (HEADER + "a,b,nan", "row 2: the time 'nan'"),
        (HEADER + "a,b,2024-02-30", "row 2: the time '2024-02-30'"),
        (HEADER + "a,b,03/04/2024", "row 2: the date '03/04/2024' is ambiguous.*--time-format"),
        (HEADER + "a,b,03/04/24", "--time-format"),
        (HEADER + "a,b,2024-03-01T10:00Z / a,b,2024-03-01T11:00", "row 3.*has no zone"),
        (HEADER + 'a,b,"1,234"', "thousands or decimals"),
        (HEADER + "a,b,1700000000.123456789 / a,b,1700000000.12345679", "more digits"),
        (HEADER + "a,b,1 / Smith, J,b,2", "row 3: has 4 cells"),
        (HEADER + 'a,b,1 / "a,b,2 / c,d,3', "row 3: a quote"),
        ("a,b,oops / a,b,1 / b,c,2", "row 1: the time 'oops'"),
        ("source,target,weight / a,b,1", "no column seems to hold the time"),
        ("source,target,cost / a,b,7 / b,c,1 / a,c,3", "no column seems to hold the time"),
        ("source,target,year,month / a,b,2001,3", "any of the columns year, month"),
        ("source,target,start,end / a,b,3,1", "row 2: the spell ends before it starts"),
        ("time,event,source,target / 1,add_edge,a,b / 2,ad_edge,a,b", "row 3: 'ad_edge' is not"),
        ("time,event,source,target / 1,remove_node,a,b", "row 2: a node's event takes no target"),
        ("% sym unweighted / 1 2 / 2 3", "KONECT file without times"),
        ("node,start,end / a,1,2", "--node-table"),
        ('{"u":1,"v":2,"t":3} / {"u":', "row 2: is not one JSON object"),
        (CLEAN.replace(" / ", "\n").encode("utf-16"), "not UTF-8"),
        ("source,target,time\nZoë,b,1".encode("latin-1"), "row 2: is not UTF-8"),
        (gzip.compress(b"a,b,1\n" * 99)[:-12], "damaged or cut short"),
        (b"PAR1 and no more", "damaged Parquet"),
    ],
)
def test_bad_input_names_the_file_the_row_and_the_cause(read, text, message):
    with pytest.raises(nc.InputError, match=rf"table\.csv.*{message}"):
        read(text)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"columns": "source,target"}, "which column is the time"),
        ({"columns": "source,target,time,weight"}, "lists 4 columns"),
        ({"columns": "source,source,time"}, "twice"),
        ({"columns": "source,target,tmie"}, "'tmie' is not a role"),
        ({"columns": "time=sent"}, "has no column 'sent'"),
        ({"kind": "graphs"}, "kind must be one of"),
        ({"min_weight": 1}, "needs a column of weights"),
        ({"time_format": "dd/mm"}, "must be a pattern"),
        ({"time_format": "%Q%d"}, "format"),
    ],
)
def test_bad_options(read, options, message):
    with pytest.raises(nc.InputError, match=message):
        read(CLEAN, **options)


def test_a_file_cannot_steer_the_terminal(read):
    assert "\x1b" not in read("source,target,time,\x1b[2Jx / a,b,1,2").notes[0]


def test_memory_follows_the_contacts(saved):
    ids = np.random.default_rng(0).permutation(110_000)
    frame = pl.DataFrame({"source": ids[:87_000], "target": ids[-87_000:], "time": range(87_000)})
    history = nc.read(saved(frame.write_csv().encode()))
    assert history.nodes == 110_000
    assert sum(column.nbytes for column in history.table) < 20 * 87_000


@pytest.mark.parametrize("separator", [" ", ",", "\t"])
def test_row_numbers_from_r_have_no_name(read, separator):
    rows = '"source"|"target"|"time" / "1"|5|6|10 / "2"|6|7|20'.replace("|", separator)
    assert read(rows) == read("source,target,time / 5,6,10 / 6,7,20")


@pytest.mark.parametrize(
    ("rows", "advice", "is_given"),
    [
        ("a,b,20240131 / b,c,20240201", "--time-format %Y%m%d", True),
        ("a,b,20240131 / b,c,20240132", "--time-format", False),
        ("1,2.0,1 / 2,1.0,2", "--rename", True),
        ("1,3.0,1 / 2,4.0,2", "--rename", False),
    ],
)
def test_a_likely_slip_gets_a_note(read, rows, advice, is_given):
    assert (advice in " ".join(read(f"source,target,time / {rows}").notes)) == is_given
