import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nechain as nc
from nechain import InputError
from nechain.history.properties import tracking, triangles, triangles_by_arrival
from nechain.history.properties.tracking import PROPERTIES
from tests.history.reference import any_rows, graph_at, history_of, rows_of


def simple(graph):
    return nx.Graph(graph.to_undirected())


ORACLES = {
    "nodes": len,
    "edges": nx.number_of_edges,
    "density": nx.density,
    "triangles": lambda graph: sum(nx.triangles(simple(graph)).values()) // 3,
    "clustering": lambda graph: nx.average_clustering(simple(graph)) if graph else 0,
    "transitivity": lambda graph: nx.transitivity(simple(graph)),
    "max_degree": lambda graph: max((degree for _, degree in graph.degree), default=0),
    "isolated_nodes": nx.number_of_isolates,
    "active_nodes": lambda graph: len(graph) - nx.number_of_isolates(graph),
    "components": lambda graph: nx.number_connected_components(simple(graph)),
}


def assert_tracks(history, graphs, names=PROPERTIES):
    tracked = history.track_frame(*names)
    for name in names:
        expected = [ORACLES[name](graph) for graph in graphs]
        np.testing.assert_allclose(tracked[name], expected, atol=1e-12, err_msg=name)


@given(any_rows, st.booleans(), st.booleans(), st.sampled_from([1, 3, np.inf]))
def test_properties_match_networkx(rows, directed, multigraph, lifetime):
    history = history_of(rows, directed, multigraph).with_lifetime(lifetime)
    graphs = [graph_at(rows, time, directed, multigraph, lifetime) for time in history.times]
    assert_tracks(history, graphs)


@given(rows_of(["contact"]), st.booleans(), st.sampled_from([1, 4, 12]))
def test_windows_match_networkx(rows, directed, width):
    history = history_of(rows, directed).resample(width)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(tracking, "_WORTH_A_KERNEL", 0)
        assert tracking.GraphSequence(history).window_counts is not None
        assert_tracks(history, list(history), ["edges", "triangles", "isolated_nodes"])


@pytest.mark.parametrize("seed", range(2))
def test_hubs_and_long_paths_across_many_calls(seed, monkeypatch):
    monkeypatch.setattr(triangles, "_WORK_PER_CALL", 500)
    random = np.random.default_rng(seed)
    ends = random.integers(0, 300, (4000, 2))
    ends[::4, 0] = random.integers(0, 2, 1000)
    rows = [(row // 100, "contact", str(a), str(b)) for row, (a, b) in enumerate(ends)]
    rows += [(20, "remove_node", "0", None), (30, "remove_node", "17", None)]
    for lifetime in (2, 9):
        history = history_of(rows).with_lifetime(lifetime)
        assert_tracks(history, list(history), ["triangles", "clustering", "components"])


@pytest.mark.parametrize("seed", range(3))
def test_triangles_of_nodes_that_come_and_go_whole(seed, monkeypatch):
    monkeypatch.setattr(triangles_by_arrival, "_ROWS_PER_CALL", 50)
    random = np.random.default_rng(seed)
    live = [str(node) for node in range(6)]
    rows = [(0, "add_node", node, None) for node in live]
    rows += [(0, "add_edge", *map(str, edge)) for edge in nx.gnp_random_graph(6, 0.7, seed).edges]
    for new in range(6, 400):
        if len(live) > 2 and random.random() < len(live) / 20:
            rows.append((new // 2, "remove_node", live.pop(random.integers(len(live))), None))
        else:
            rows.append((new // 2, "add_node", str(new), None))
            live.append(str(new))
            rows += [(new // 2, "add_edge", str(new), old) for old in live if random.random() < 0.6]
    history = history_of(rows)
    expected = history.track(ORACLES["triangles"])
    assert expected.max() > 10
    np.testing.assert_array_equal(triangles_by_arrival.count_triangles(history.table), expected)


def test_callables_see_each_graph_and_cannot_change_it():
    history = history_of(
        [(1, "add_edge", "a", "b"), (2, "tick", None, None), (4, "add_node", "c", None)]
    )
    frame = history.track_frame("Maximum degree", len, when=lambda graph: graph.graph["time"])
    assert frame.columns == ["time", "Maximum degree", "len", "when"]
    assert frame.rows() == [(1, 1, 2, 1), (2, 1, 2, 2), (4, 1, 3, 4)]
    assert history.track(sorted).tolist() == [["a", "b"], ["a", "b"], ["a", "b", "c"]]
    with pytest.raises(nx.NetworkXError, match="Frozen"):
        history.track(lambda graph: graph.add_node("z"))


def test_an_unknown_property_lists_the_known_ones():
    with pytest.raises(InputError, match="no property 'triangels'; choose from nodes, edges"):
        history_of([(1, "add_node", "a", None)]).track("triangels")


@pytest.mark.parametrize("q", [0.02, 0.4])
def test_simulated_triangles_match_the_general_method(q):
    add = np.where(np.arange(1, 201) < 100, 0.5, 0.3) * (np.arange(200) < 199)
    chain = nc.ErdosRenyiChain(add=add, remove=[0, *(0.8 - add[1:])], q=q)
    history = chain.simulate(50_000 if q < 0.1 else 2_000, seed=1, start=100)
    general = triangles.count(tracking.GraphSequence(history).links, len(history.times))
    assert general.any()
    np.testing.assert_array_equal(triangles_by_arrival.count_triangles(history.table), general)


def test_only_sensor_data_has_a_sampling_interval(data):
    intervals = {
        "hospital_lyon_contacts.dat.gz": 20,
        "workplace_InVS15_tij.dat.gz": 20,
        "CollegeMsg.txt": None,
        "soc-sign-bitcoinalpha.csv.gz": None,
        "hepth_citations.csv.gz": None,
    }
    assert {name: nc.read(data / name).sampling_interval for name in intervals} == intervals
