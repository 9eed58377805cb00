import networkx as nx
import pytest

import nechain as nc


def graphml(body, keys="", default="undirected"):
    return (
        '<graphml xmlns="http://graphml.graphdrawing.org/xmlns" xmlns:y="urn:y">'
        f'{keys}<graph edgedefault="{default}">{body}</graph></graphml>'
    )


@pytest.mark.parametrize(
    ("owner", "default", "edges"), [('for="edge"', 5, 2), ("", 5, 2), ('for="all"', 2, 1)]
)
def test_a_key_has_a_default(saved, tmp_path, owner, default, edges):
    key = f'<key id="w" {owner} attr.name="weight" attr.type="double">'
    key += f"<default>{default}</default></key>"
    body = '<edge source="a" target="b"/><edge source="b" target="c"><data key="w">9</data></edge>'
    saved(graphml(body, key), "s1.graphml")
    history = nc.read(tmp_path, min_weight=3)
    assert history.track("edges").tolist() == [edges]
    assert "not used" not in history.notes[0]
    assert history.notes[1:] == (() if edges == 2 else ("left out 1 edge of weight below 3",))


@pytest.mark.parametrize("text", ["a b 1 / b c 4", "0 1 0 / 0 0 4 / 0 0 0"])
def test_the_threshold_is_noted_for_edge_lists_and_matrices(saved, tmp_path, text):
    saved(text, "s1.txt")
    history = nc.read(tmp_path, min_weight=3)
    assert "not used" not in history.notes[0]
    assert history.notes[1] == "left out 1 edge of weight below 3"


@pytest.mark.parametrize(
    ("default", "first", "second"),
    [("directed", 'directed="false"', ""), ("undirected", "", 'directed="1"')],
)
def test_a_mixed_graph_needs_an_option(saved, tmp_path, default, first, second):
    body = f'<edge source="a" target="b" {first}/><edge source="b" target="c" {second}/>'
    saved(graphml(body, default=default), "s1.graphml")
    with pytest.raises(nc.InputError, match=r"s1\.graphml: is directed only in part"):
        nc.read(tmp_path)
    assert set(nc.read(tmp_path, directed=True).at(1).edges) == {("a", "b"), ("b", "a"), ("b", "c")}
    assert len(nc.read(tmp_path, directed=False).at(1).edges) == 2


def test_edges_that_all_overrule_the_default_are_not_mixed(saved, tmp_path):
    saved(graphml('<edge source="a" target="b" directed="false"/>', "", "directed"), "s1.graphml")
    assert not nc.read(tmp_path).directed


def yed(drawing, names):
    nodes = (
        f'<node id="n{place}"><data key="d6">{drawing.format(name)}</data></node>'
        for place, name in enumerate(names)
    )
    return graphml("".join(nodes), '<key id="d6" for="node" yfiles.type="nodegraphics"/>')


@pytest.mark.parametrize(
    "drawing",
    [
        "<y:ShapeNode><y:NodeLabel>{}</y:NodeLabel></y:ShapeNode>",
        "<y:GenericNode><y:NodeLabel/><y:NodeLabel>{}<y:Model/> </y:NodeLabel></y:GenericNode>",
        "<y:List><y:Label><y:Label.Text>{}</y:Label.Text></y:Label></y:List>",
    ],
)
def test_yed_nodes_are_matched_by_the_text_on_them(saved, tmp_path, drawing):
    saved(yed(drawing, ["ann", "bob", "cy"]), "s1.graphml")
    saved(yed(drawing, ["bob", "cy"]), "s2.graphml")
    assert nc.read(tmp_path).diff(1, 2).removed_nodes == ["ann"]
    saved(yed(drawing, ["", "bob", "cy"]), "s1.graphml")
    with pytest.raises(nc.InputError, match="'n0' has no label"):
        nc.read(tmp_path)


@pytest.mark.parametrize("write", [nx.write_graphml, nx.write_gml, nx.write_gexf, None])
def test_snapshots_keep_attributes_weights_and_types(tmp_path, write):
    graphs = []
    for time, weight in enumerate((2.5, 4.0)):
        graph = nx.DiGraph([("a", "b", {"weight": weight, "edge_type": "friend"})])
        graph.add_nodes_from([("a", {"role": "nurse", "age": 30, "mood": time}), ("b", {"age": 4})])
        graphs.append(graph)
        if write is not None:
            write(graph, tmp_path / f"{time}.net")
    history = nc.read(tmp_path if write else graphs)
    assert "mood" in history.notes[0]
    for given, read in zip(graphs, history, strict=True):
        del given.nodes["a"]["mood"]
        assert (dict(read.nodes), read.adj) == (dict(given.nodes), given.adj)
