import networkx as nx
import pytest

import nechain as nc
from nechain.formats.options import ReadOptions
from nechain.formats.reading import parse


def pair_count(history):
    edges = history.to_frame().drop_nulls().select("source", "target").rows()
    return len(set(edges if history.directed else map(frozenset, edges)))


@pytest.mark.parametrize(
    ("name", "contacts", "nodes", "start"),
    [
        ("CollegeMsg.txt", 59_835, 1_899, 1082040961),
        ("out.radoslaw_email_email", 82_927, 167, 1262454010),
        ("soc-sign-bitcoinalpha.csv.gz", 24_186, 3_783, 1289192400),
        ("hospital_lyon_contacts.dat.gz", 32_424, 75, 140),
        ("workplace_InVS15_tij.dat.gz", 78_249, 217, 28840),
        ("HighSchool2013_proximity_net.csv.gz", 188_508, 327, 1385982020),
        ("lotr.csv", 2_649, 139, 33),
        ("LegisEdgelist.txt", 60_396, 225, 0),
    ],
)
def test_headerless_contacts(data, name, contacts, nodes, start):
    history = nc.read(data / name)
    assert (history.kind, history.events, history.nodes) == ("contacts", contacts, nodes)
    assert history.start == start
    assert any("--kind snapshots" in note for note in history.notes) is name.startswith("Legis")


def test_citations(data):
    history = nc.read(data / "hepth_citations.csv.gz")
    assert (history.events, history.nodes, history.start < 0) == (352_807, 27_770, True)


def test_votes_as_snapshots(data):
    history = nc.read(data / "LegisEdgelist.txt", kind="snapshots", directed=False)
    assert (len(history.times), history.nodes) == (12, 225)


def test_dependencies(data):
    history = nc.read(data / "ripgrep_deps_events.csv")
    last = history.at(history.end)
    assert (history.directed, history.events, len(history.times)) == (True, 1_070, 111)
    assert (history.nodes, len(last), last.size()) == (168, 62, 142)


def test_autonomous_systems(data):
    source = parse(data / "as733.tar.xz", ReadOptions())
    history = source.history()
    assert (history.directed, len(history.times), history.nodes) == (False, 733, 7_716)
    assert source.omitted == ()
    for day, counts in {
        "1997-11-08": (3_015, 5_539, 2_331),
        "1998-12-29": (493, 1_234, 1_252),
        "1999-06-15": (5_238, 11_046, 5_232),
    }.items():
        graph = history.at(day)
        assert (len(graph), graph.size(), sum(nx.triangles(graph).values()) // 3) == counts


def test_graphml_whose_ids_shift(data):
    history = nc.read(data / "garr.tar.gz")
    last = history.at(history.end)
    assert (len(history.times), len(last), last.size()) == (32, 60, 75)
    assert "merged" in history.notes[1]


def test_dgs(data):
    history = nc.read(data / "rollernet.dgs")
    assert (history.nodes, pair_count(history), history.start) == (62, 1_860, 1156084744)
    assert history.at(history.end).size() == 0
    assert "727 adds of an edge that was there, 740 removals" in history.notes[1]


def test_directed_gexf(data):
    history = nc.read(data / "photoviz-dynamic.gexf.zip")
    assert (history.directed, history.nodes, pair_count(history)) == (True, 393, 621)
    assert "clipped 44" in history.notes[1]


def test_undirected_gexf(data):
    history = nc.read(data / "ht2009_15min.gexf.gz")
    assert (history.directed, history.nodes, pair_count(history)) == (False, 113, 2_163)
    # Two of the 4,416 edge spells span an absence of one of their nodes, which splits them.
    assert (history.topology().to_frame()["event"] == "add_edge").sum() == 4_416 + 2


def test_spells_with_a_node_table(data):
    history = nc.read(
        data / "cls33_10_16_96_edges.tsv", node_table=data / "cls33_10_16_96_vertices.tsv"
    )
    assert (history.to_frame()["event"] == "contact").sum() == 691
    assert [len(history.at(time)) for time in (0, 48.9, 49)] == [20, 20, 0]
