import datetime as dt
import re
import xml.etree.ElementTree as ET

import networkx as nx
import polars as pl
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
    assert (
        up(
            read(gexf(edge, graph='start="0" timeformat="integer"', inside=inside), "x.gexf"),
            range(7),
        )
        == times
    )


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
    assert parse(path, ReadOptions()).omitted == ("the attributes label",)
    assert list(nc.read(path, node_key="label").at(1).edges) == [("Ann", "Bob")]
    assert nc.read(path, min_weight=0.5).track("edges").tolist() == [1]


def shown(history):
    return [history.format_time(time) for time in history.times]


@pytest.mark.parametrize(
    ("zone", "times", "expected"),
    [
        (
            "America/Los_Angeles",
            "2020-11-01T00:00:00, 2020-11-02T00:00:00",
            ["11-01T07", "11-02T08"],
        ),
        ("Europe/Paris", "2020-10-25T02:00:00, 2020-10-26T05:00:00Z", ["10-25T00", "10-26T05"]),
        ("+02:00", "2020-01-01 12:00:00", ["01-01T10"]),
        ("GMT-3", "2020-01-01", ["01-01T03"]),
        ("UTC", "2020-01-01T12:00:00+01:00", ["01-01T11"]),
    ],
)
def test_the_zone_applies_to_times_without_their_own(read, zone, times, expected):
    text = gexf(f'timestamps="[{times}]"', graph=f'timeformat="dateTime" timezone="{zone}"')
    assert shown(read(text, "x.gexf")) == [f"2020-{time}:00:00Z" for time in expected]


@pytest.mark.parametrize(
    ("setting", "between"),
    [
        ('timeformat="double"', []),
        ('timetype="float"', []),
        ("", []),
        ('timeformat="integer"', [2.5]),
    ],
)
def test_only_whole_times_have_no_gap_between_2_and_3(read, setting, between):
    spells = '<spells><spell start="1" end="2"/><spell start="3" end="4"/></spells>'
    history = read(gexf("", graph=setting, inside=spells), "x.gexf")
    assert up(history, [2, 2.5, 3, 5]) == [2, *between, 3]


@pytest.mark.parametrize(
    ("edge", "before", "end"),
    [
        ('endopen="2"', 1, 2),
        ('end="2" endopen="true"', 1, 2),
        ('intervals="(-inf, 2.5)"', 2, 2.5),
        ('endopen="2020-03-01"', "2020-02-29", "2020-03-01"),
    ],
)
def test_an_open_end_at_the_first_time_ends_an_edge(read, edge, before, end):
    history = read(gexf(edge), "x.gexf")
    assert (history.has_contacts, up(history, [before, end])) == (False, [before])


@pytest.mark.parametrize("edge", ['start="2" endopen="2"', 'startopen="1" endopen="2"'])
def test_an_empty_interval_is_no_contact(read, edge):
    nodes = '<node id="a" start="0"/><node id="b"/>'
    history = read(gexf(edge, nodes, 'timeformat="integer"'), "x.gexf")
    assert set(history.to_frame()["event"]) == {"add_node"}


@pytest.mark.parametrize(
    ("default", "first", "second", "edges"),
    [
        ("directed", 'type="mutual"', "", {"ab", "ba", "bc"}),
        ("mutual", "", 'type="directed"', {"ab", "ba", "bc"}),
        ("mutual", "", "", {"ab", "ba", "bc", "cb"}),
        ("undirected", 'type="mutual"', "", {"ab", "bc"}),
    ],
)
@pytest.mark.parametrize("time", ['start="1"', 'timestamp="1"'])
def test_a_mutual_edge_runs_both_ways(read, default, first, second, edges, time):
    text = gexf(f"{time} {first}", graph=f'defaultedgetype="{default}"')
    text = text.replace("</edges>", f'<edge source="b" target="c" {time} {second}/></edges>')
    assert {u + v for u, v in read(text, "x.gexf").at(1).edges} == edges


@pytest.mark.parametrize(
    ("names", "settings", "times"),
    [
        (("net2007", "net2008"), ('timestamp="2007"', 'timestamp="2008"'), [2007, 2008]),
        (("b", "a"), ('start="2020-01-01"', 'start="2021-01-01"'), ["2020-01-01", "2021-01-01"]),
        (("part2", "part1"), ('timestamp="0.5"', 'timestamp="3"'), [0.5, 3]),
        (("s4", "s9"), ("", ""), [4, 9]),
    ],
)
def test_a_folder_of_slices_is_snapshots(saved, tmp_path, names, settings, times):
    for name, setting, target in zip(names, settings, "bc", strict=True):
        text = gexf("", graph=setting).replace("dynamic", "slice" if setting else "static")
        saved(text.replace('target="b"', f'target="{target}"'), f"{name}.gexf")
    history = nc.read(tmp_path)
    assert (history.kind, shown(history)) == ("snapshots", times)
    assert [list(graph.edges) for graph in history] == [[("a", "b")], [("a", "c")]]


DECLARED = (
    '<attributes class="node"><attribute id="0" title="age" type="integer"/>'
    '<attribute id="1" title="class" type="string"><default>x</default></attribute>'
    '<attribute id="2" title="mood" type="string"/></attributes>'
    '<attributes class="edge" mode="dynamic"><attribute id="w" title="Weight" type="float"/>'
    "</attributes><nodes>"
)
DESCRIBED = (
    '<node id="a"><attvalues><attvalue for="0" value="7"/><attvalue for="1" value="y"/>'
    '<attvalue for="2" value="glad" start="1"/></attvalues></node><node id="b"/>'
)
WEIGHTS = (
    '<attvalues><attvalue for="w" value="2" start="1" end="2"/>'
    '<attvalue for="w" value="5" start="3" end="3"/></attvalues>'
)
ATTRIBUTED = gexf(
    'start="1" end="4" kind="friend"', DESCRIBED, 'timeformat="integer"', WEIGHTS
).replace("<nodes>", DECLARED)


def test_attributes_types_and_changing_weights_are_read_and_written(read, tmp_path):
    history = read(ATTRIBUTED, "x.gexf")
    assert history.node_attributes.sort("node").rows(named=True) == [
        {"node": "a", "class": "y", "age": 7},
        {"node": "b", "class": "x", "age": None},
    ]
    assert "not used: the attributes mood" in history.notes[0]
    edges = [history.at(time).edges["a", "b"] for time in (1, 2, 3, 4)]
    assert edges == [{"weight": weight, "edge_type": "friend"} for weight in (2, 2, 5, 1)]
    heavy = read(ATTRIBUTED, "x.gexf", min_weight=3)
    assert (up(heavy, range(6)), heavy.notes[1]) == ([3], "left out 2 edges of weight below 3")
    nc.write(history, tmp_path / "y.gexf")
    assert nc.read(tmp_path / "y.gexf") == history
    ET.parse(tmp_path / "y.gexf").write(tmp_path / "resaved.gexf")
    resaved = nc.read(tmp_path / "resaved.gexf")
    assert all(nx.utils.graphs_equal(resaved.at(t), history.at(t)) for t in history.times)
    assert up(nc.read(tmp_path / "y.gexf", min_weight=3), range(6)) == [3]


def test_an_archive_does_not_lose_attributes_unasked(saved):
    path = saved(gexf('start="1" weight="2"'), "x.gexf")
    for source in (path, nc.read(path)):
        assert nc.decompress(nc.compress(source, fast=True)) == nc.read(path)
        stored = nc.compress(source, topology_only=True, fast=True)
        assert nc.decompress(stored) == nc.read(path).topology()


# The children, in order, and the XML attributes that the GEXF 1.3 schema allows, of those we use.
SCHEMA = {
    "gexf": ("(meta )?graph ", "version"),
    "meta": ("(keywords )*", ""),
    "keywords": ("", ""),
    "graph": ("(attributes )*nodes edges ", "mode defaultedgetype timeformat timerepresentation"),
    "attributes": ("(attribute )*", "class mode"),
    "attribute": ("", "id title type"),
    "nodes": ("(node )*", ""),
    "edges": ("(edge )*", ""),
    "node": ("(attvalues )?(spells )?", "id label"),
    "edge": ("(attvalues )?(spells )?", "id source target weight kind"),
    "attvalues": ("(attvalue )*", ""),
    "attvalue": ("", "for value start end"),
    "spells": ("(spell )+", ""),
    "spell": ("", "start end"),
}


def test_what_is_written_follows_the_schema_and_has_no_overlapping_spells(tmp_path):
    contacts = {"time": [1, 1, 2], "source": ["a"] * 3, "target": ["b"] * 3, "weight": [1, 2, None]}
    history = nc.History.from_frame(pl.DataFrame(contacts), kind="contacts", directed=True)
    people = {"id": ["a"], "born": [dt.date(2000, 1, 1)], "is_staff": [True], "label": ["<?>"]}
    history = history.with_node_attributes(pl.DataFrame(people)).with_lifetime(2)
    nc.write(history, tmp_path / "x.gexf")
    root = ET.parse(tmp_path / "x.gexf").getroot()
    for element in root.iter():
        element.tag = element.tag.removeprefix("{http://gexf.net/1.3}")
    for element in root.iter():
        children, attributes = SCHEMA[element.tag]
        assert re.fullmatch(children, "".join(f"{child.tag} " for child in element))
        assert set(element.attrib) <= set(attributes.split())
    starts = [[spell.get("start") for spell in edge.iter("spell")] for edge in root.iter("edge")]
    assert starts == [["1", "2"], ["1"]]
    assert nc.read(tmp_path / "x.gexf") == history
    assert nx.read_gexf(tmp_path / "x.gexf", version="1.3").nodes["a"]["is_staff"] is True


EVENTS = "time,event,source,target / 1,add,a,b / 4,remove,a,b / 6,tick,, / 9,add,b,c"
FIRST_RELEASE = """<?xml version="1.0" encoding="UTF-8"?>
<gexf xmlns="http://gexf.net/1.3" xmlns:nechain="urn:nechain:gexf:1" version="1.3">
<graph mode="dynamic" defaultedgetype="directed" timeformat="integer" nechain:kind="events"
 nechain:ticks="6"><nodes>
<node id="a" label="a"><spells><spell start="1" end="9" nechain:added="0"/></spells></node>
<node id="b" label="b"><spells><spell start="1" end="9" nechain:added="1"/></spells></node>
<node id="c" label="c"><spells><spell start="9" end="9" nechain:added="4"/></spells></node>
</nodes><edges><edge id="0" source="a" target="b"><spells>
<spell start="1" end="3" nechain:added="2" nechain:removed="3" nechain:until="4"/></spells></edge>
<edge id="1" source="b" target="c"><spells><spell start="9" end="9" nechain:added="5"/></spells>
</edge></edges></graph></gexf>"""


@pytest.mark.parametrize("is_first_release", [False, True])
def test_an_edited_spell_is_what_is_read(read, tmp_path, is_first_release):
    nc.write(read(EVENTS), tmp_path / "ours.gexf")
    text = FIRST_RELEASE if is_first_release else (tmp_path / "ours.gexf").read_text()
    assert read(text.replace("\n", "\r\n"), "x.gexf") == read(EVENTS)
    assert up(read(text.replace('end="3"', 'end="5"'), "x.gexf"), range(10)) == [1, 2, 3, 4, 5]
    assert up(read(text.replace('"1" end="3"', '"2" end="3"'), "x.gexf"), range(10)) == [2, 3]
    first_node_leaves = text.replace('start="1" end="9"', 'start="1" end="2"', 1)
    assert up(read(first_node_leaves, "x.gexf"), range(10)) == [1, 2]


def test_contacts_stay_contacts_when_their_file_is_edited(read, tmp_path):
    nc.write(read("source,target,time / a,b,1 / b,c,4 / a,b,7"), tmp_path / "ours.gexf")
    text = (tmp_path / "ours.gexf").read_text().replace('"4" end="4"', '"5" end="5"')
    assert read(text, "x.gexf") == read("source,target,time / a,b,1 / b,c,5 / a,b,7")


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("x.gexf", gexf(""), "static graph"),
        ("x.gexf", gexf('start="3" end="2"'), "line 1: the spell ends before it starts"),
        ("x.gexf", gexf('start="soon"'), "line 1: the time 'soon'"),
        ("x.gexf", gexf('start="1"', "<node/>"), "the node has no id"),
        ("x.gexf", gexf('start="1"')[:-9], "not well-formed"),
        ("x.gexf", gexf('start="2020-01-01T00:00"', graph='timezone="Mars/Olympus"'), "is unknown"),
        ("x.gexf", gexf('start="2020-03-29T02:30"', graph='timezone="Europe/Paris"'), "skipped it"),
        ("x.xml", '<?xml version="1.0"?><html/>', "neither GEXF nor GraphML"),
        ("x.graphml", "<graphml/>", "one graph, not a history"),
    ],
)
def test_bad_files(read, name, text, message):
    with pytest.raises(nc.InputError, match=f"{name}.*{message}"):
        read(text, name)
