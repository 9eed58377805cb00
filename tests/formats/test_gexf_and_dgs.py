import pytest

import nechain as nc
from nechain.formats.options import ReadOptions
from nechain.formats.reading import parse

NODES = '<node id="a"/><node id="b"/>'


def gexf(edge, nodes=NODES, graph="", inside=""):
    return (
        f'<?xml version="1.0"?><gexf xmlns="http://gexf.net/1.3"><graph mode="dynamic" {graph}>'
        f'<nodes>{nodes}</nodes><edges><edge source="a" target="b" {edge}>{inside}</edge></edges>'
        "</graph></gexf>"
    )


def up(history, times):
    return [time for time in times if history.at(time).has_edge("a", "b")]


@pytest.mark.parametrize(
    ("edge", "inside", "times"),
    [
        ('start="1" end="3"', "", [1, 2, 3]),
        ('start="1" endopen="3"', "", [1, 2]),
        ('startopen="1" end="3"', "", [2, 3]),
        ('start="1.0" end="3.0"', "", [1, 2, 3]),
        ('start="2" end="2"', "", [2]),
        ('start="5"', "", [5, 6]),
        ('end="2"', "", [0, 1, 2]),
        ("", '<spells><spell start="1" end="1"/><spell start="4" end="5"/></spells>', [1, 4, 5]),
        ("", '<slices><slice start="1" end="2"/></slices>', [1, 2]),
        ('intervals="&lt;[1, 2]; [4, 6)&gt;"', "", [1, 2, 4, 5]),
    ],
)
def test_gexf_bounds(read, edge, inside, times):
    assert up(read(gexf(edge, graph='start="0"', inside=inside), "x.gexf"), range(7)) == times


def test_an_inclusive_date_lasts_through_its_day(read):
    history = read(gexf('start="2024-02-28" end="2024-02-29"'), "x.gexf")
    assert up(history, ["2024-02-29", "2024-03-01"]) == ["2024-02-29"]


@pytest.mark.parametrize(
    ("edge", "inside"),
    [
        ('timestamps="&lt;[1, 4]&gt;"', ""),
        ("", '<spells><spell timestamp="1"/><spell timestamp="4"/></spells>'),
    ],
)
def test_gexf_timestamps_are_contacts(read, edge, inside):
    history = read(gexf(edge, graph='defaultedgetype="directed"', inside=inside), "x.gexf")
    assert history == read("source,target,time / a,b,1 / a,b,4")


def test_an_edge_is_clipped_to_its_nodes(read):
    history = read(gexf('start="1"', '<node id="a" start="0" end="2"/><node id="b"/>'), "x.gexf")
    assert (history.directed, up(history, range(5))) == (False, [1, 2])
    assert "clipped 1 edge spell" in history.notes[1]


def test_gexf_attributes_are_listed_and_can_be_used(saved):
    nodes = '<node id="a" label="Ann"/><node id="b" label="Bob"/>'
    path = saved(gexf('start="1" weight="0.5"', nodes), "x.gexf")
    assert parse(path, ReadOptions()).omitted == ("the attributes label, weight",)
    assert list(nc.read(path, node_key="label").at(1).edges) == [("Ann", "Bob")]
    assert nc.read(path, min_weight=0.5).track("edges").tolist() == [1]


def test_dgs(read):
    history = read(
        """DGS004
        null 0 0
        ae first a > b  # before any step
        st 1
        an "lone one" colour="red" size:3
        ae second b < c
        st 2.5
        de first
        de never
        ce second weight=2
        st 3
        st 4
        cl""",
        "x.dgs",
    )
    assert (history.kind, history.directed) == ("events", True)
    assert sorted(history.at(1).edges) == [("a", "b"), ("c", "b")]
    assert history.track("nodes").tolist() == [4, 4, 4, 0]
    assert history.track("edges").tolist() == [2, 1, 1, 0]
    assert "attributes colour, size, weight" in history.notes[0]
    assert "1 removal of an edge that was not" in history.notes[1]


def test_a_dgs_pair_lasts_until_its_last_id_goes(read):
    text = "DGS004 / x 0 0 / st 0 / ae 1 a b / ae 2 b a / st 1 / de 1 / st 2 / de 2"
    assert read(text, "x.dgs").track("edges").tolist() == [1, 1, 0]
    assert read(text, "x.dgs", multigraph=True).track("edges").tolist() == [2, 1, 0]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.gexf", gexf(""), "static graph"),
        ("x.gexf", gexf('start="3" end="2"'), "line 1: the spell ends before it starts"),
        ("x.gexf", gexf('start="soon"'), "line 1: the time 'soon'"),
        ("x.gexf", gexf('start="1"', "<node/>"), "the node has no id"),
        ("x.gexf", gexf('start="1"')[:-9], "not well-formed"),
        ("x.xml", '<?xml version="1.0"?><html/>', "neither GEXF nor GraphML"),
        ("x.graphml", "<graphml/>", "one graph, not a history"),
        ("x.dgs", "DGS004 / x 0 0 / st 1 / ae e a", "row 4: ae lacks"),
        ("x.dgs", "DGS004 / x 0 0 / zz 1", "row 3: 'zz' is not a DGS event"),
        ("x.dgs", 'DGS004 / x 0 0 / an "a', "row 3: a quote is never closed"),
        ("x.dgs", "DGS004 / x 0 0 / st soon", "row 3: the time 'soon'"),
        ("x.dgs", "DGS004 / x 0 0 / ae e a b / ae e a c", "row 4: the id 'e' is in use"),
        ("x.dgs", "DGS004 / x 0 0 / ae e a b / ae f a > c", "--directed or --undirected"),
    ],
)
def test_bad_files(read, name, text, message):
    with pytest.raises(nc.InputError, match=f"{name}.*{message}"):
        read(text, name)
