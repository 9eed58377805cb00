import datetime as dt
import gzip
import shutil
import tarfile

import networkx as nx
import pytest

import nechain as nc
from nechain.formats.options import ReadOptions
from nechain.formats.reading import parse
from nechain.formats.snapshots.names import time_of_name
from nechain.formats.snapshots.series import read_snapshot


@pytest.fixture
def folder(saved, tmp_path):
    def make(files):
        for name, content in files.items():
            saved(content, f"snapshots/{name}")
        return tmp_path / "snapshots"

    return make


def labelled(edges, order):
    """A graph whose ids are positions, as in files that a tool exports one by one."""
    graph = nx.Graph()
    graph.add_nodes_from((place, {"label": name}) for place, name in enumerate(order))
    graph.add_edges_from((order.index(u), order.index(v)) for u, v in edges)
    return graph


def test_a_folder_may_instead_be_one_table_in_parts(folder, read):
    parts = folder({"mon.csv": "u,v,t / a,b,1", "tue.csv": "t,u,v / 2.5,b,c"})
    assert nc.read(parts, kind="contacts") == read("u,v,t / a,b,1 / b,c,2.5")


def test_lone_nodes_equal_snapshots_and_gaps(folder, tmp_path):
    same = "lone / a b"
    history = nc.read(
        folder({"d20240101.txt": same, "d20240102.txt": same, "d20240109.txt": "a c"})
    )
    assert history.times.tolist() == [dt.date(2024, 1, day) for day in (1, 2, 9)]
    assert sorted(history.at("2024-01-05")) == ["a", "b", "lone"]
    assert history.to_frame()["event"].to_list().count("tick") == 1
    nc.write(history, tmp_path / "x.csv")
    assert nc.read(tmp_path / "x.csv") == history


@pytest.mark.parametrize(
    ("text", "directed"),
    [("1 2 / 2 1", False), ("1 2 / 2 3", True), ("# Undirected graph / 1 2", False)],
)
def test_direction(folder, text, directed):
    assert nc.read(folder({"1.txt": text, "2.txt": text})).directed is directed


@pytest.mark.parametrize("packing", ["zip", "tar", "gztar", "xztar"])
def test_an_archive_reads_as_its_folder(folder, tmp_path, packing):
    files = {"s10.csv": "target,source / c,a", "s9.txt.gz": gzip.compress(b"a b\n"), "README": "x"}
    archive = shutil.make_archive(tmp_path / "all", packing, folder(files))
    history = nc.read(archive)
    assert history == nc.read(tmp_path / "snapshots")
    assert [list(graph.edges) for graph in history] == [[("a", "b")], [("a", "c")]]


def test_a_link_out_of_an_archive_is_not_followed(saved, tmp_path):
    with tarfile.open(tmp_path / "x.tar", "w") as archive:
        archive.add(saved("a b", "1.txt"), "1.txt")
        link = tarfile.TarInfo("2.txt")
        link.type, link.linkname = tarfile.SYMTYPE, str(saved("b c", "outside.txt"))
        archive.addfile(link)
    with pytest.raises(nc.InputError, match="link to a file outside"):
        nc.read(tmp_path / "x.tar")


@pytest.mark.parametrize(
    ("name", "pattern", "time"),
    [
        ("as19971108.txt", None, dt.date(1997, 11, 8)),
        ("Garr199901.graphml", None, dt.date(1999, 1, 1)),
        ("v2-2024_03_01.csv.gz", None, dt.date(2024, 3, 1)),
        ("net-2024-03-01T12-30-05Z.txt", None, dt.datetime(2024, 3, 1, 12, 30, 5)),
        ("20240301.1230.edges", None, dt.datetime(2024, 3, 1, 12, 30)),
        ("20240301123005.txt", None, dt.datetime(2024, 3, 1, 12, 30, 5)),
        ("topology-1700000000.txt", None, 1700000000),
        ("step-3.txt", None, 3),
        ("t_0.5.txt", None, 0.5),
        ("net-01.03.2024.txt", "net-%d.%m.%Y", dt.date(2024, 3, 1)),
        ("Mar2024_07h.txt", "%b%Y_%Hh", dt.datetime(2024, 3, 1, 7)),
        ("run7-step12-of20.txt", "step{}", 12),
    ],
)
def test_the_time_in_a_name(name, pattern, time):
    assert time_of_name(name, pattern) == time


def test_names_are_read_by_one_rule(folder):
    history = nc.read(folder({"run7_200001.txt": "a b", "run7_200050.txt": "a c"}))
    assert history.times.tolist() == [200001, 200050]


def test_dated_folders_and_a_pattern_that_picks_files(folder):
    root = folder({f"2024/03/0{day}/{name}.csv": "a,b" for day in "12" for name in ("edges", "x")})
    history = nc.read(root, name_pattern="%Y/%m/%d/edges")
    assert history.times.tolist() == [dt.date(2024, 3, 1), dt.date(2024, 3, 2)]


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"1.txt": "a b", "notes.txt": "a b"}, "time of 'notes.txt'.*--name-pattern"),
        ({"01-02-2024.txt": "a b", "01-03-2024.txt": "a b"}, "--name-pattern"),
        ({"a20240101.txt": "a b", "b20240101.txt": "a b"}, "have the same time"),
        ({"1.csv": "a,b", "2.csv": "a,b / ,c"}, r"2\.csv, row 2: the source is empty"),
        ({"1.txt": "# Directed / a b", "2.txt": "# Undirected / a b"}, "--directed or"),
        ({"1.gml": "graph [ node [", "2.gml": "graph [ ]"}, r"1\.gml: is not valid GML"),
        ({"README.md": "nothing"}, "holds no files"),
    ],
)
def test_bad_folders(folder, files, message):
    with pytest.raises(nc.InputError, match=message):
        nc.read(folder(files))


def test_graphml_nodes_are_matched_by_label_unless_told_otherwise(tmp_path):
    nx.write_graphml(labelled([("a", "b")], ["a", "b", "c"]), tmp_path / "1.graphml")
    nx.write_graphml(labelled([("a", "b")], ["c", "b", "a"]), tmp_path / "2.graphml")
    assert nc.read(tmp_path).to_frame()["event"][-1] == "tick"
    assert sorted(nc.read(tmp_path, node_key="id").at(2).edges) == [("1", "2")]
    with pytest.raises(nc.InputError, match="has no serial"):
        nc.read(tmp_path, node_key="serial")


def test_a_label_that_is_a_category_is_not_the_key(tmp_path):
    graph = nx.path_graph(4)
    nx.set_node_attributes(graph, "router", "label")
    nx.write_graphml(graph, tmp_path / "1.graphml")
    assert nc.read(tmp_path).nodes == 4


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gml, nx.write_weighted_edgelist])
def test_weights_are_not_lost_in_silence_and_serve_as_a_threshold(tmp_path, write):
    for time, weight in enumerate((5, 1)):
        write(nx.DiGraph([("a", "b", {"weight": weight})]), tmp_path / f"{time}.net")
    assert parse(tmp_path, ReadOptions()).omitted or nc.read(tmp_path).data_names == ["weight"]
    history = nc.read(tmp_path, min_weight=2)
    assert (history.directed, history.track("edges").tolist()) == (True, [1, 0])


def test_plain_edge_lists_leave_nothing_out(tmp_path):
    for time in range(2):
        nx.write_edgelist(nx.path_graph(3), tmp_path / f"{time}.txt")
    assert parse(tmp_path, ReadOptions()).omitted == ()


@pytest.mark.parametrize(
    ("text", "edges"),
    [
        ("a b / b c", 2),
        ("u v / v w", 2),
        ("source,target / client,server", 1),
        ("gate core / 7 db / x y / y z", 4),
        ("lone / other / a b", 3),
        ("n1 n2 / n2 n3", 2),
        ("client server / server db", 2),
        ("source target / a b", 1),
        ("node1,node2 / 1,2", 1),
        ("a b / 1 2 / b 1", 3),
        ("New York,Los Angeles / Los Angeles,Reno", 2),
    ],
)
def test_a_first_edge_is_told_from_a_header(saved, text, edges):
    time, snapshot = read_snapshot(saved(text, "5.txt"), ReadOptions())
    assert (time, len(snapshot.edges), snapshot.omitted) == (5, edges, frozenset())


def two_waves(tmp_path, rows, suffix="csv"):
    for wave in (1, 2):
        (tmp_path / f"wave{wave}.{suffix}").write_text(rows.replace(" / ", "\n") + "\n")
    return nc.read(tmp_path)


@pytest.mark.parametrize(
    ("rows", "edges"),
    [
        ("0 1 0 / 0 0 1 / 0 0 0", ["01", "12"]),
        ("0 0 0 2.5 / 0 0 0 0 / 7 0 0 0 / 0 0 0 0", ["03", "20"]),
        (",a,b,c / a,0,1,0 / b,0,0,1 / c,0,0,0", ["ab", "bc"]),
        (",5,6,7 / 5,0,1,0 / 6,0,0,1 / 7,0,0,0", ["56", "67"]),
        ("0 1 1 / 1 2 1 / 0 2 1", ["01", "02", "12"]),
        ("author1,author2 / a,b / b,c", ["ab", "bc"]),
        ("id1 id2 / 1 2", ["12"]),
        ("exporter,importer / a,b", ["ab"]),
        ("host1 host2 / host3 host4", ["host1host2", "host3host4"]),
    ],
)
def test_matrices_and_headers_are_not_taken_for_edges(tmp_path, rows, edges):
    assert sorted(map("".join, two_waves(tmp_path, rows).at(2).edges)) == edges


@pytest.mark.parametrize(
    ("rows", "suffix"),
    [
        ("%%MatrixMarket matrix coordinate pattern general / 3 3 1 / 2 1", "mtx"),
        ('*Vertices 2 / 1 "a" / 2 "b" / *Edges / 1 2', "net"),
        ("1 2 3 / 2 3 / 3", "adjlist"),
    ],
)
def test_other_graph_formats_are_not_taken_for_edge_lists(tmp_path, rows, suffix):
    with pytest.raises(nc.InputError, match="does not read"):
        two_waves(tmp_path, rows, suffix)


@pytest.mark.parametrize(("second_time", "is_noted"), [(1, False), (2, True)])
def test_rows_with_times_of_their_own_get_a_note(tmp_path, second_time, is_noted):
    history = two_waves(tmp_path, f"source,target,time / a,b,1 / b,c,{second_time}")
    assert ("--kind contacts" in " ".join(history.notes)) == is_noted


def test_labels_stay_text_whether_or_not_a_file_holds_only_numbers(saved, tmp_path):
    texts = ["# It's plain / 7 10 / 10 9", "07 7 / x 7", "", "7 10 / 9 10 / 99999999999 7", "9"]
    for step, text in enumerate(texts):
        saved(text, f"days/{step}.txt")
    assert [sorted(graph.edges) for graph in nc.read(tmp_path / "days")] == [
        [("10", "9"), ("7", "10")],
        [("07", "7"), ("x", "7")],
        [],
        [("7", "10"), ("9", "10"), ("99999999999", "7")],
        [],
    ]
    assert set(nc.read(tmp_path / "days", name_pattern="{}.txt", end=0).labels) == {"7", "9", "10"}
    saved("1 2", "numbers/1.txt")
    assert nc.read(tmp_path / "numbers").labels.to_list() == ["1", "2"]


def test_a_matrix_may_have_numbers_as_labels(saved, tmp_path):
    saved("id,5,6,7 / 5,0,1,0 / 6,0,0,1 / 7,0,0,0", "days/1.csv")
    assert sorted(nc.read(tmp_path / "days").at(1).edges) == [("5", "6"), ("6", "7")]
