import datetime as dt

import networkx as nx
import numpy as np
import pandas as pd
import polars as pl
import pytest
from scipy import sparse

import nechain as nc
from nechain.formats import limits

TIMES = [3, 4, 8, 9]


@pytest.fixture(params=[False, True], ids=["undirected", "directed"])
def graphs(request):
    made = [nx.gnp_random_graph(7, 0.3, seed, request.param) for seed in (1, 1, 2, 3)]
    made[2].add_edge(0, 0)
    return made


def test_the_same_snapshots_in_every_form_are_equal(graphs, tmp_path):
    history = nc.read(graphs, times=TIMES)
    assert [graph.adj for graph in history] == [graph.adj for graph in graphs]
    cube = np.array([nx.to_numpy_array(graph) for graph in graphs])
    rows = [
        (time, *pair)
        for time, graph in zip(TIMES, graphs, strict=True)
        for pair in [*graph.to_directed().edges, *((node, None) for node in graph)]
    ]
    table = pl.DataFrame(rows, schema=["snapshot", "source", "target"], orient="row")
    for name, write in (("graphml", nx.write_graphml), ("gml", nx.write_gml)):
        (tmp_path / name).mkdir()
        for time, graph in zip(TIMES, graphs, strict=True):
            write(graph, tmp_path / name / f"g{time}.{name}")
        assert nc.read(tmp_path / name) == history
    assert nc.read(dict(zip(TIMES, graphs, strict=True))) == history
    assert nc.read(zip(TIMES[::-1], graphs[::-1], strict=True)) == history
    assert nc.read(iter(history), times=history.times) == history
    assert nc.read(cube, times=TIMES) == history
    assert nc.read(map(sparse.csr_array, cube), times=np.array(TIMES)) == history
    for frame in (table, table.lazy(), table.to_pandas(), table.to_arrow(), table.to_dict()):
        assert nc.read(frame) == history


def test_matrices_agree_with_networkx_and_read_back(graphs):
    history = nc.read(graphs, times=TIMES)
    expected = [nx.to_numpy_array(graph, history.labels.to_list()) for graph in graphs]
    assert np.array_equal(nc.to_cube(history), expected)
    assert nc.read(nc.to_sparse(history), times=history.times, labels=history.labels) == history


def test_parallel_edges_are_counted():
    history = nc.read([nx.MultiGraph([(0, 1), (0, 1)]), nx.MultiGraph([(0, 1)])])
    assert nc.to_cube(history)[:, 0, 1].tolist() == [2, 1]


def test_contacts_in_a_matrix_last_for_their_lifetime():
    frame = {"source": ["a", "a", "b"], "target": ["b", "b", "c"], "time": [0, 1, 9]}
    assert nc.to_cube(nc.read(frame, lifetime=5)).sum(axis=(1, 2)).tolist() == [1, 1, 1]


def test_a_threshold_on_a_cube():
    cube = np.array([[[0, 0.9], [0.9, 0]], [[0, 0.1], [0.1, 0]]])
    assert nc.read(cube, min_weight=0.5).track("edges").tolist() == [1, 0]


def test_a_history_survives_its_own_frame(graphs):
    history = nc.read(graphs)
    options = {"kind": history.kind, "directed": history.directed}
    assert nc.read(history.to_frame().to_pandas(), **options) == history


def test_pandas_with_mixed_labels_and_a_time_index():
    index = pd.date_range("2024-03-01", periods=2, tz="Europe/Rome")
    history = nc.read(pd.DataFrame({"src": [7, "007"], "dst": ["a", 7]}, index=index))
    assert set(history.labels) == {"7", "007", "a"}
    assert history.times[0].item() == dt.datetime(2024, 2, 29, 23)


def test_dates_for_graphs():
    days = [dt.date(2024, 1, 1), dt.date(2024, 1, 3)]
    for times in (days, list(map(str, days)), np.array(days, "datetime64[D]")):
        assert nc.read([nx.path_graph(2)] * 2, times=times).times.tolist() == days


@pytest.mark.parametrize(
    ("source", "options", "message"),
    [
        (5, {}, "cannot read int"),
        (nx.path_graph(2), {}, "cannot read Graph"),
        ([], {}, "no graphs"),
        (["a.csv"], {}, "item 0 is str"),
        (np.zeros((1, 2, 3)), {}, "square matrix"),
        (np.full((1, 2, 2), np.nan), {}, "not a finite number"),
        (np.zeros((2, 2, 2)), {"times": [1]}, "2 graphs but 1 times"),
        (np.zeros((2, 2, 2)), {"times": [1, 1]}, "two graphs have the time"),
        (np.zeros((1, 2, 2)), {"labels": ["a", "a"]}, "distinct labels"),
        ([nx.Graph([(1, "1")])], {}, "same label as text"),
        ([nx.Graph(), nx.DiGraph()], {}, "--directed or --undirected"),
        ({"source": [[1]], "target": [2], "time": [1]}, {}, "cannot name nodes"),
        ({"source": [1], "target": [2], "time": [True]}, {}, "does not hold times"),
    ],
)
def test_bad_objects(source, options, message):
    with pytest.raises(nc.InputError, match=message):
        nc.read(source, **options)


def test_a_huge_cube_is_refused(graphs, monkeypatch):
    monkeypatch.setattr(limits, "CUBE_CELLS", 100)
    with pytest.raises(nc.TooLargeError, match="to_sparse"):
        nc.to_cube(nc.read(graphs))


def test_a_list_of_rows_is_a_table():
    rows = [(1, 2, 10), (2, "x", 20.5), ("x", 1, 35)]
    records = [dict(zip(("source", "target", "time"), row, strict=True)) for row in rows]
    history = nc.read(rows)
    assert history.to_frame().drop("event").rows() == [
        (10, "1", "2"),
        (20.5, "2", "x"),
        (35, "x", "1"),
    ]
    assert nc.read(records) == history
    with pytest.raises(nc.InputError, match="cannot be read as a table"):
        nc.read([*rows, (1, 2)])


def test_a_history_is_not_taken_for_its_snapshots():
    with pytest.raises(nc.InputError, match="a history already"):
        nc.read(nc.read([("a", "b", 1)]))
