"""Tables as other tools write them."""

import io
import sys

import numpy as np
import polars as pl
import pytest

import nechain as nc
from nechain.formats.live.rows import RowReader
from nechain.formats.options import ReadOptions
from nechain.formats.stream import read_batches
from nechain.formats.tables import large

HEADER = "source,target,time / "
ZEEK = (
    "#separator \\x09 / #set_separator\t, / #unset_field\t- / #path\thttp / "
    "#fields\tts\tuid\tid.orig_h\tid.orig_p\tid.resp_h\treferrer\torigin / "
    "#types\ttime\tstring\taddr\tport\taddr\tstring\tstring / "
    "1700000002.5\tC0\ta\t50000\tb\t-\t- / 1700000003.5\tC1\tc\t50001\td\t-\t- / #close\t2023-11-14"
)
FLOW_HEADER = (
    "version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes "
    "start end action log-status / "
)
FLOWS = (
    "2 1 eni-0a a b 49002 443 6 25 7424 1772409600 1772409620 REJECT OK / "
    "2 1 eni-0a - - - - - - - 1772409601 1772409661 - NODATA / "
    "2 1 eni-0a c d 33696 443 6 29 6446 1772409602 1772409621 ACCEPT OK"
)
JODIE = (
    "user_id,item_id,timestamp,state_label,comma_separated_list_of_features / "
    "0,0,0.0,0,0.5,0.25,1.5 / 1,1,8.0,0,0.5,0.75,2.5 / 1,0,20.0,0,0.1,0.2,0.3"
)
TIMESETS = 'Source,Target,timeset / a,b,"<[2001, 2002]; [2005, 2007)>" / b,c,"<[2002, Infinity]>"'


def pairs(history):
    return history.to_frame().select("source", "target").rows()


@pytest.mark.parametrize(
    "text",
    [
        ZEEK,
        '{"ts":1.5,"id.orig_h":"a","id.orig_p":80,"id.resp_h":"b","id.resp_p":80} / '
        '{"ts":2.5,"id.orig_h":"c","id.orig_p":81,"id.resp_h":"d","id.resp_p":81}',
        FLOW_HEADER + FLOWS,
        FLOWS,
        "start,end,dstaddr,srcaddr / 1,9,b,a / 2,9,, / 3,9,d,c",
        ":START_ID(Person)|:END_ID(Person)|creationDate:datetime / "
        "a|b|2010-03-13T07:37:21.718+0000 / c|d|2010-09-20T09:42:43.187+0000",
        "x:END_ID,:TYPE,y:START_ID,since:datetime / "
        "b,KNOWS,a,2010-03-13T07:37+01:00[Europe/Berlin] / d,KNOWS,c,2010-09-20T09:42Z",
    ],
)
def test_logs_and_exports_are_directed_contacts(read, text):
    history = read(text)
    assert (history.kind, history.directed) == ("contacts", True)
    assert pairs(history) == [("a", "b"), ("c", "d")]


def test_flows_without_data_are_counted(read):
    history = read(FLOW_HEADER + FLOWS)
    assert history.times.tolist() == [1772409600, 1772409602]
    assert "left out 1 row without a source and a target" in history.notes
    assert read(FLOW_HEADER + FLOWS, columns="weight=packets", min_weight=26).events == 1


def test_a_zeek_log_without_hosts_is_refused(read):
    text = ZEEK.replace("id.orig_h", "client").replace("id.resp_h", "host")
    with pytest.raises(nc.InputError, match=r"Zeek log without sources.*--columns"):
        read(text)
    assert pairs(read(text, columns="source=client,target=host")) == [("a", "b"), ("c", "d")]


@pytest.mark.parametrize("text", [HEADER + "-,-,1 / -,-,2", "1700000000 - - / 1700000001 - -"])
def test_a_single_node_is_refused(read, text):
    with pytest.raises(nc.InputError, match="--columns"):
        read(text)


@pytest.mark.parametrize("text", [JODIE, JODIE.replace(" / ", "\r\n")])
def test_jodie(read, text):
    assert pairs(read(text)) == [
        ("left 0", "right 0"),
        ("left 1", "right 1"),
        ("left 1", "right 0"),
    ]


def test_neo4j_id_spaces_keep_equal_ids_apart(read):
    assert read(":START_ID(Person),:END_ID(Forum),at:long / 1,1,5 / 2,1,6").nodes == 3


def test_time_sets_include_their_ends(read):
    history = read(TIMESETS)
    assert history.times.tolist() == [2001, 2002, 2003, 2005, 2007]
    assert history.track("edges").tolist() == [1, 2, 1, 2, 1]
    decimals = read('Source,Target,Time Interval / a,b,"<[2001.0, 2004.0]>"')
    assert [decimals.at(time).size() for time in (2004, 2004.1)] == [1, 0]
    with pytest.raises(nc.InputError, match="row 4: the time set 'soon'"):
        read(TIMESETS + " / a,c,soon")


def test_time_sets_of_timestamps_are_contacts(read):
    history = read('Source,Target,timeset / a,b,"<[1, 2, 5]>" / b,c,<[2]>')
    assert history == read(HEADER + "a,b,1 / a,b,2 / b,c,2 / a,b,5")


@pytest.mark.parametrize("separator", ["\t", "|", ","])
@pytest.mark.parametrize("header", ["source\ttarget\ttime\ttext / ", ""])
def test_stray_quotes_swallow_no_rows(read, header, separator):
    rows = 'a\tb\t1\t"hi / b\tc\t2\tok / c\td\t3\tbye" / d\te\t4\tok'
    assert read((header + rows).replace("\t", separator)).events == 4


@pytest.mark.parametrize("cell", ['"never closed', '"so" she said', '"', '"two\nlines"'])
def test_other_quotes_between_tabs(read, cell):
    assert read(f"u\tv\tt\ttext / a\tb\t1\t{cell} / b\tc\t2\tok").times.tolist() == [1, 2]


def test_rows_with_commas_between_stray_quotes_are_not_swallowed(read):
    with pytest.raises(nc.InputError, match="row 3: has 5 cells"):
        read('u,v,t,text / a,b,1,"hi / b,c,2,ok, fine / c,d,3,bye"')
    assert read('u,v,t,text / a,b,1,"hi, / one, two, three, four" / b,c,2,ok').events == 2


def test_below_a_header_a_line_with_a_time_is_a_row(read):
    rows = "x,y,1 / # of items,x,2 / #,x,3 / ##tag,x,4 / % share,x,5 / # one, two, three / y,x,6"
    assert read(HEADER + rows).times.tolist() == [1, 2, 3, 4, 5, 6]
    assert read("t\tu\tv / # 1\ta\tb / 2\ta\tb").events == 1
    with pytest.raises(nc.InputError, match=r"row 2.*comment or a row"):
        read(rows)


@pytest.mark.parametrize("missing", ["NA", "NaN", "NULL", "\\N", "#N/A"])
def test_among_whole_numbers_na_is_missing(read, missing):
    with pytest.raises(nc.InputError, match="row 3: the target is empty"):
        read(HEADER + f"1,2,1 / 2,{missing},2")
    assert missing in read(HEADER + f"a,2,1 / 2,{missing},2").labels
    assert read(f"t,op,u,v / 1,add,5,{missing}").to_frame()["event"].to_list() == ["add_node"]


def test_ids_in_scientific_notation(read):
    history = read(HEADER + "99999,1e+05,1 / 100000,1.2e+07,2 / 12000000,99999,1e+05")
    assert set(history.labels) == {"99999", "100000", "12000000"}
    assert read(HEADER + "x,1e+05,1 / 100000,x,2").nodes == 3


def test_what_is_written_reads_back_whatever_its_labels(read, tmp_path):
    history = nc.History.from_frame(
        pl.DataFrame({"time": [1, 2], "source": ["1", "1e+05"], "target": ["NA", "100000"]}),
        kind="contacts",
        directed=True,
    )
    nc.write(history, tmp_path / "x.csv")
    assert nc.read(tmp_path / "x.csv") == history


@pytest.mark.parametrize("rows", [1500, 30_000])
def test_ids_that_look_numbered_apart_are_refused_under_a_header(saved, monkeypatch, rows):
    random = np.random.default_rng(0)
    ids = {
        "source": np.sort(random.integers(1, 944, rows)),
        "target": random.integers(1, 1683, rows),
    }
    path = saved(pl.DataFrame(ids).with_row_index("time").write_csv().encode())
    for size in (1 << 30, 1):
        monkeypatch.setattr(large, "LARGE_BYTES", size)
        monkeypatch.setattr(large, "BATCH_BYTES", rows // 3)
        with pytest.raises(nc.InputError, match="--bipartite"):
            nc.read(path)


def test_the_notes_count_what_a_weight_threshold_drops(read):
    notes = read("u,v,t,weight,x / a,b,1,5,0 / b,c,1,0.5,0 / b,c,2,1,0", min_weight=3).notes
    assert notes[0].endswith("not used: column x")
    assert notes[1] == "left out 2 rows with a weight below 3"


def proximity():
    """Pairs among 12 people that meet for five samples, 20 s apart. Each pair has one order."""
    random = np.random.default_rng(0)
    meetings = [(start, *sorted(random.choice(12, 2, replace=False))) for start in range(80)]
    meetings = [(t, i, j) if (i + j) % 2 else (t, j, i) for t, i, j in meetings]
    return sorted((1000 + 20 * (t + n), int(i), int(j)) for t, i, j in meetings for n in range(5))


def as_text(header, rows):
    return header + " / ".join(",".join(map(str, row)) for row in rows)


SAMPLES = proximity()
REPLY = (9000, SAMPLES[0][2], SAMPLES[0][1])


@pytest.mark.parametrize(
    ("header", "rows", "directed"),
    [
        ("", SAMPLES, False),
        ("t,i,j / ", SAMPLES, False),
        ("time,source,target / ", SAMPLES, False),
        ("time,sender,receiver / ", SAMPLES, True),
        ("t,i,j / ", [*SAMPLES, REPLY], True),
        ("t,i,j / ", [(t, i, j + 100) for t, i, j in SAMPLES], True),
        ("t,i,j / ", [(t, i, (i + 1) % 5) for t in range(50) for i in range(5)], True),
        ("t,i,j / ", [(t, t, t // 2) for t in range(1, 25)], True),
    ],
)
def test_only_sampled_proximity_is_undirected(saved, monkeypatch, header, rows, directed):
    path = saved(as_text(header, rows))
    whole = nc.read(path)
    assert whole.directed is directed
    assert nc.read(path, directed=True).directed
    batches = read_batches(path, ReadOptions(), batch_bytes=1000)
    assert {table.layout.directed for table in batches} == {directed}
    reader = RowReader("stream", ReadOptions())
    list(reader.feed(path.read_bytes()))
    assert reader.reading.layout.directed is directed
    monkeypatch.setattr(large, "LARGE_BYTES", 1)
    monkeypatch.setattr(large, "BATCH_BYTES", 1000)
    in_pieces = large.read_if_large(path, ReadOptions())
    assert (in_pieces, in_pieces.notes) == (whole, whole.notes)


def test_a_pipe_that_turns_out_directed_is_refused(saved, monkeypatch):
    data = saved(as_text("t,i,j / ", [*SAMPLES, REPLY])).read_bytes()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(data)))
    with pytest.raises(nc.InputError, match="both ways; give --directed or --undirected"):
        list(read_batches("-", ReadOptions(), batch_bytes=2000))


@pytest.mark.parametrize(
    ("first", "later"),
    [
        ("date,time,u,v / 2024-01-01,2300,a,b / 2024-01-02,0100,b,c", "2024-01-03,1200,c,a"),
        ("time,u,v / 10:15:01,a,b / 10:15:02,b,c", "10:16:00,c,a"),
        ("t,u,v,increment / 1,a,b,1 / 2,b,c,1 / 3,a,b,-1", "4,b,c,-1"),
        ("t,u,v,replace / 1,a,b,1 / 2,b,c,1", "4,b,c,0"),
        ("u,v,start,end,censored / a,b,0,5,0 / b,c,2,10,1", "a,c,11,12,1"),
        ("u,v,start,end / a,b,2020-01-01,9999-12-31", "a,c,2021-01-01,9999-12-31"),
        ("u,v,t / 100000,7,1 / 7,8,2", "1e+05,8,3"),
        ("u,v,t / x,y,1 / # of items,x,2", "#,x,3"),
        ('u\tv\tt\ttext / a\tb\t1\t"hi / b\tc\t2\tbye"', 'c\td\t3\t"ok'),
        (FLOW_HEADER + FLOWS, FLOWS.replace("17724096", "17724097")),
        (JODIE, "2,1,31.0,1,0.4,0.5,0.6"),
        (TIMESETS, 'a,c,"<[2010, 2011]>"'),
        (as_text("t,i,j / ", SAMPLES), "9000,1,50"),
        (ZEEK, "1700000009.5\tC1\tc\t50001\ta\t-\t-"),
    ],
)
def test_these_tables_survive_compress_restore_and_append(saved, tmp_path, first, later):
    lines = first.split(" / ")
    header = " / ".join(lines[:6]) if first is ZEEK else lines[0]
    archive = tmp_path / "x.nec"
    archive.write_bytes(nc.compress(saved(first), fast=True))
    assert nc.decompress(archive) == nc.read(saved(first))
    nc.append(archive, saved(f"{header} / {later}"))
    whole = nc.read(saved(f"{first} / {later}"))
    assert nc.decompress(archive) == whole
    for name in ("restored.txt", "restored.csv"):
        nc.decompress_file(archive, tmp_path / name)
        assert nc.read(tmp_path / name) == whole
