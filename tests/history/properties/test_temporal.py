"""The statistics of a temporal network, against NetworkX and brute force."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import nechain as nc
from benchmarks import planted_events as planted


def contacts(rows, directed=False):
    frame = pl.DataFrame(rows, ["time", "source", "target"], orient="row")
    return nc.History.from_frame(frame, kind="contacts", directed=directed)


@pytest.mark.parametrize("directed", [False, True])
def test_the_aggregate_graph_matches_networkx(directed):
    history = planted.classes(1, events=700, directed=directed)
    pairs = history.to_frame().select("source", "target").rows()
    found, many = nc.temporal_statistics(history), nx.MultiGraph(pairs)
    graph, labels = nx.Graph(many), history.labels.to_list()
    assert found.degrees.tolist() == [graph.degree[node] for node in labels]
    assert found.strengths.tolist() == [many.degree[node] for node in labels]
    assert found.clustering == pytest.approx([nx.clustering(graph, node) for node in labels])
    best = nx.community.modularity(many, nx.community.louvain_communities(many, seed=0))
    assert found.modularity == pytest.approx(best, abs=0.01)
    distinct = nx.DiGraph(pairs) if directed else graph
    assert found.repeats == pytest.approx(1 - distinct.size() / len(pairs))
    expected = nx.overall_reciprocity(distinct) if directed else np.nan
    assert found.reciprocity == pytest.approx(expected, nan_ok=True)


def test_runs_of_sampled_contacts_give_durations_and_waits():
    samples = [*range(12), 15, 16, 20]
    rows = [(20 * sample, "a", "b") for sample in samples] + [(20, "c", "a"), (20, "c", "c")]
    found = nc.temporal_statistics(contacts(rows))
    assert sorted(found.durations) == [20, 20, 40, 240]
    assert sorted(found.pair_waits) == [60, 60]
    assert sorted(found.node_waits) == [20, 100, 100, 280, 300]
    assert sorted(found.pair_strengths) == [1, 3]


def test_a_second_clock_out_of_phase_does_not_hide_the_runs():
    rows = [(20 * sample, "a", "b") for sample in range(40)] + [(110, "c", "d")]
    assert sorted(nc.temporal_statistics(contacts(rows)).durations) == [20, 800]


def test_burstiness_is_0_for_a_poisson_process_and_minus_1_for_a_regular_one():
    assert abs(nc.temporal_statistics(planted.noise(2, events=6000)).burstiness) < 0.05
    regular = contacts([(time, time % 3, 3) for time in range(30)], directed=True)
    assert nc.temporal_statistics(regular).burstiness == -1


@pytest.mark.parametrize("directed", [False, True])
def test_reach_follows_time_respecting_paths(directed):
    rng = np.random.default_rng(3)
    rows = [(7 * time // 2, *rng.permutation(25)[:2].tolist()) for time in range(40)]
    history = contacts(rows, directed)

    def reach(start, node):
        reached = {node}
        for window in range(start // 10, 14):
            pairs = [row[1:] for row in rows if row[0] // 10 == window]
            pairs += [] if directed else [pair[::-1] for pair in pairs]
            reached |= {target for source, target in pairs if source in reached}
        return len(reached)

    expected = {reach(time, node) for time, *ends in rows[:8] for node in ends[: 2 - directed]}
    found = nc.temporal_statistics(history, window=10).reach * history.nodes
    assert {*found.round().tolist()} == expected


def test_outbreaks_on_one_lasting_tie_have_the_exact_mean():
    frame = pl.DataFrame({"time": range(200), "source": 0, "target": 1})
    history = nc.from_snapshots(frame, directed=False)
    sizes = np.concatenate(
        [
            nc.temporal_statistics(history, transmission=0.1, recovery=0.3, seed=seed).outbreaks
            for seed in range(8)
        ]
    )
    # The partner is infected unless the seed recovers first.
    assert (sizes == 1).mean() == pytest.approx(0.1 / (1 - 0.9 * 0.7), abs=0.04)


def test_bad_input_is_refused():
    with pytest.raises(nc.InputError, match="between two nodes"):
        nc.temporal_statistics(contacts([(1, "a", "a")]))
    with pytest.raises(nc.InputError, match="probabilities"):
        nc.temporal_statistics(planted.noise(1), recovery=2)
    with pytest.raises(nc.TooLargeError, match="windows"):
        nc.temporal_statistics(planted.noise(1), window=1e-6)
