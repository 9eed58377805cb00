"""Node attributes, weights and types in tables and snapshots."""

import random

import networkx as nx
import numpy as np
import polars as pl
import pytest

import nechain as nc

ROLES = {node: ("nurse", "doctor", "patient")[node % 3] for node in range(100, 130)}


def contacts(count=300, seed=1):
    rng = random.Random(seed)
    return [(1_700_000_000 + 7 * row, *rng.sample(sorted(ROLES), 2)) for row in range(count)]


def saved(tmp_path, rows, header=None, name="table.csv", separator=","):
    lines = [separator.join(map(str, row)) for row in rows]
    path = tmp_path / name
    path.write_text("\n".join([header] * bool(header) + lines) + "\n")
    return path


def values(history, name):
    return {int(node): value for node, value in history.node_attributes["node", name].rows()}


@pytest.mark.parametrize(
    ("header", "name"),
    [
        (None, "category"),
        ("t,i,j,Ci,Cj", "C"),
        ("time,sender,recipient,sender_dept,recipient_dept", "dept"),
        ("time,node1,node2,class1,class2", "class"),
        ("time,source,target,source:job,target:job", "job"),
    ],
)
def test_columns_that_follow_the_nodes_are_an_attribute(tmp_path, header, name):
    rows = [(t, u, v, ROLES[u], ROLES[v]) for t, u, v in contacts()]
    history = nc.read(saved(tmp_path, rows, header))
    assert history.data_names == [name]
    assert values(history, name) == ROLES
    assert "not used" not in history.notes[0]


def test_a_column_that_follows_one_end_is_an_attribute_of_that_end(tmp_path):
    rows = [(t, u, v + 100, u - 80) for t, u, v in contacts()]
    history = nc.read(saved(tmp_path, rows, "time,source,target,age"))
    assert values(history, "age") == {n: n - 80 for n in ROLES} | {n + 100: None for n in ROLES}


@pytest.mark.parametrize("count", [2, 3, 5, 8, 20, 300])
def test_noise_is_never_an_attribute(count):
    for seed in range(15):
        rng = random.Random(seed)
        rows = [
            (*row, rng.choice("ab"), rng.choice("ab"), f"id{place}", "same")
            for place, row in enumerate(contacts(count, seed))
        ]
        names = ["time", "source", "target", "flag", "mode", "key", "site"]
        assert nc.read(pl.DataFrame(rows, names, orient="row")).data_names == []


def test_a_column_that_varies_in_late_rows_is_reported_as_not_used(tmp_path):
    rows = [(t, u, v, ROLES[u], ROLES[v]) for t, u, v in contacts(5000)]
    rows.append((1_800_000_000, 100, 101, "visitor", ROLES[101]))
    path = saved(tmp_path, rows, "time,source,target,source_role,target_role")
    history = nc.read(path)
    assert history.data_names == []
    assert history.notes[0].endswith("not used: columns source_role, target_role")
    assert "the node '100' has several values" in history.notes[1]
    with pytest.raises(nc.InputError, match="would be lost"):
        nc.compress(path, every=100)


NODE_ROWS = [(node, role, node - 80) for node, role in ROLES.items()]


@pytest.mark.parametrize(
    ("header", "rows", "separator", "names"),
    [
        ("id,role,age", NODE_ROWS, ",", ["role", "age"]),
        ("\ufeffPerson; role; age", NODE_ROWS, "; ", ["role", "age"]),
        ("Staff list\n\nwho,role,age", NODE_ROWS, ",", ["role", "age"]),
        ("# node role age", NODE_ROWS, " ", ["role", "age"]),
        (",who,role,age", [(i, *row) for i, row in enumerate(NODE_ROWS)], ",", ["role", "age"]),
        (None, NODE_ROWS, "\t", ["column_2", "column_3"]),
        (None, [(7, "porter", "NA"), *NODE_ROWS], " ", ["column_2", "column_3"]),
    ],
)
def test_a_table_of_nodes_as_people_save_it(tmp_path, header, rows, separator, names):
    nodes = saved(tmp_path, rows, header, "nodes.txt", separator)
    history = nc.read(saved(tmp_path, contacts()), node_attributes=nodes)
    assert history.data_names == names
    assert values(history, names[0]) == ROLES
    assert values(history, names[1]) == {node: node - 80 for node in ROLES}


def test_a_table_of_nodes_replaces_columns_that_say_the_same(tmp_path):
    path = saved(tmp_path, [(t, u, v, ROLES[u], ROLES[v]) for t, u, v in contacts()])
    people = pl.DataFrame({"id": list(ROLES), "job": list(ROLES.values())})
    assert nc.read(path, node_attributes=people).data_names == ["job"]
    others = people.with_columns(job=pl.col("id") % 2)
    assert nc.read(path, node_attributes=others.to_pandas()).data_names == ["job", "category"]


def test_a_table_that_matches_no_node_is_refused(tmp_path):
    nodes = saved(tmp_path, [("ann", "x"), ("bob", "x")], "id,role", "nodes.csv")
    with pytest.raises(nc.InputError, match=r"nodes\.csv: the node attributes match no node"):
        nc.read(saved(tmp_path, contacts()), node_attributes=nodes)


@pytest.mark.parametrize(
    ("header", "options"),
    [
        ("time,source,target,weight,relation", {}),
        ("time,source,target,Rating,Type", {}),
        ("time,source,target,a,bb", {"columns": "weight=a,edge_type=bb"}),
        (None, {"columns": "time,source,target,weight,edge_type"}),
    ],
)
def test_weights_and_types(tmp_path, header, options):
    rows = [(*row, place % 7 - 2.5, "xyz"[place % 3]) for place, row in enumerate(contacts())]
    path = saved(tmp_path, rows, header)
    assert nc.read(path, **options).to_frame()[:, 4:].rows() == [row[3:] for row in rows]
    assert nc.read(path, topology_only=True, **options).data_names == []


def test_a_weight_that_is_no_number_is_counted_and_a_column_of_words_is_not_used(tmp_path):
    header = "time,source,target,value"
    history = nc.read(
        saved(tmp_path, [(n, "a", "b", w) for n, w in enumerate([1, 2, "NA", "?"])], header)
    )
    assert history.to_frame()["weight"].to_list() == [1, 2, None, None]
    assert "left out 1 weight that cannot be read as a number" in history.notes
    history = nc.read(saved(tmp_path, [(1, "a", "b", "high"), (2, "a", "c", "low")], header))
    assert history.notes[0].endswith("not used: column value")


def test_snapshots_keep_weights(tmp_path):
    saved(tmp_path, [("a", "b", 2), ("b", "c", 0.5)], name="net1.txt", separator=" ")
    saved(tmp_path, [("a", "b", 3)], name="net2.txt", separator=" ")
    graphs = [sorted(graph.edges(data="weight")) for graph in nc.read(tmp_path)]
    assert graphs == [[("a", "b", 2), ("b", "c", 0.5)], [("a", "b", 3)]]
    cube = np.array([[[0, 1], [0, 0]], [[0, 4], [0, 0]]])
    assert [graph.edges[0, 1]["weight"] for graph in nc.read(cube)] == [1, 4]


def test_a_large_file_has_the_same_data(tmp_path, monkeypatch):
    rows = [(t, u, v, t % 5, t % 3, u % 4, v % 4) for t, u, v in contacts(3000)]
    path = saved(tmp_path, rows, "time,source,target,weight,type,source_team,target_team")
    whole = nc.read(path)
    monkeypatch.setattr("nechain.formats.tables.large.LARGE_BYTES", 0)
    monkeypatch.setattr("nechain.formats.tables.large.BATCH_BYTES", 10_000)
    monkeypatch.setattr("nechain.formats.reading.parse", None)
    assert whole.data_names == ["team", "weight", "edge_type"]
    assert nc.read(path) == whole


@pytest.mark.parametrize("suffix", ["csv", "tsv", "jsonl", "parquet", "xlsx", "gexf"])
def test_what_is_written_reads_back_equal(tmp_path, suffix):
    spells = {"source": ["a", "b", "a"], "target": ["b", "c", "b"], "start": [1, 2, 3]}
    spells |= {"end": [4, 2, 6], "weight": [0.1, None, 3], "edge_type": ["=x", "007", None]}
    people = {"id": ["a", "b", "c"], "weight": [70.5, None, 3e-9], "code": ["01", " +x", None]}
    people |= {"time": [True, False, None], "n": ["1", "2", "3"]}
    history = nc.from_spells(pl.DataFrame(spells), directed=False)
    history = history.with_node_attributes(pl.DataFrame(people))
    nc.write(history, tmp_path / f"out.{suffix}")
    assert nc.read(tmp_path / f"out.{suffix}") == history


def test_weighted_edge_lists_as_networkx_writes_them(tmp_path):
    graphs = [
        nx.Graph([("a", "b", {"weight": 3}), ("b", "c")]),
        nx.Graph([("a", "b", {"weight": 4.5})]),
    ]
    for step, graph in enumerate(graphs):
        nx.write_edgelist(graph, tmp_path / f"net{step}.txt")
    assert nc.read(tmp_path, directed=False) == nc.read(graphs)


def test_renaming_and_choosing_nodes_leak_no_label(tmp_path):
    path = saved(tmp_path, [(1, "ann", "bob"), (2, "bob", "cy")], "time,source,target")
    people = {"id": ["ann", "bob", "cy"], "name": ["A. Lee", "B. Ray", "C. Po"]}
    people |= {"note": ["red", "hired by Ann", "joanna"]}
    renamed = nc.read(path, node_attributes=people, rename={"ann": "x"}).node_attributes
    assert renamed.rows() == [
        ("x", None, "red"),
        ("bob", "B. Ray", None),
        ("cy", "C. Po", "joanna"),
    ]
    stored = nc.compress(path, fast=True, node_attributes=people, nodes=["bob", "cy"])
    assert nc.decompress(stored).node_attributes.sort("node").rows() == renamed.rows()[1:]


def test_censored_spells_keep_their_weights(tmp_path):
    path = saved(tmp_path, [("a", "b", 1, 5, 1, 2.5)], "source,target,start,end,censored,weight")
    assert nc.read(path).at(5).edges["a", "b"] == {"weight": 2.5}
