"""The waterfall, the rhythm and the mixing matrix, against direct counts."""

from collections import Counter

import networkx as nx
import numpy as np
import polars as pl
import pytest

import nechain as nc
from nechain.report.mixing import Mixing


def with_attribute(values, directed, events=400):
    ends = np.random.default_rng(0).integers(len(values), size=(2, events))
    frame = pl.DataFrame({"time": range(events), "source": ends[0], "target": ends[1]})
    history = nc.History.from_frame(frame, kind="contacts", directed=directed)
    attributes = pl.DataFrame({"node": range(len(values)), "kind": values})
    return history.with_node_attributes(attributes), [(u, v) for u, v in ends.T.tolist() if u != v]


def test_the_waterfall_steps_from_the_naive_code_down_to_the_news(example):
    found = example.explanation
    naive, *savings, news = nc.plot_mechanisms(found).patches
    expected = found.mechanisms.filter("present", pl.col("mechanism") != "rhythm")["bits"]
    assert naive.get_width() == found.baseline_bits
    assert [bar.get_width() for bar in savings] == pytest.approx(expected.to_list())
    assert news.get_width() == pytest.approx(found.baseline_bits - expected.sum())
    assert savings[-1].get_x() == pytest.approx(news.get_width())


def test_the_week_runs_from_monday_and_dips_at_the_weekend(example, turnover):
    ax = nc.plot_rhythm(example.explanation, "weekly")
    days = [text.get_text() for text in ax.get_xticklabels()]
    assert days == ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"]
    assert [bar.get_height() < 0.5 for bar in ax.patches] == [False] * 5 + [True] * 2
    with pytest.raises(nc.InputError, match="no rhythm"):
        nc.plot_rhythm(turnover.explanation)


@pytest.mark.parametrize("directed", [True, False])
def test_the_mixing_matrix_is_that_of_networkx(directed):
    values = ["b", "a10", "a2"] * 5
    history, pairs = with_attribute(values, directed)
    graph = (nx.MultiDiGraph if directed else nx.MultiGraph)(pairs)
    nx.set_node_attributes(graph, dict(enumerate(values)), "kind")
    mixing = Mixing.of(history, "kind")
    assert mixing.level_names == ["a2", "a10", "b"]
    shares = nx.attribute_mixing_matrix(graph, "kind", mapping={"a2": 0, "a10": 1, "b": 2})
    assert mixing.counts == pytest.approx(shares * len(pairs))
    observed, expected = mixing.shares_within()
    assortativity = nx.attribute_assortativity_coefficient(graph, "kind")
    assert (observed - expected) / (1 - expected) == pytest.approx(assortativity)


def test_the_share_within_counts_levels_that_the_matrix_pools():
    values = [f"level {node // 2}" for node in range(40)] + [None, None]
    history, pairs = with_attribute(values, True, events=3000)
    mixing = Mixing.of(history, "kind")
    alike = sum(values[u] is not None and values[u] == values[v] for u, v in pairs)
    assert len(mixing.level_names) == 13
    assert mixing.shares_within()[0] == pytest.approx(alike / len(pairs))


def test_a_value_of_one_node_is_not_named():
    history, _ = with_attribute(["x", "x", "y", "y", None, None, "alice"], True)
    assert Mixing.of(history, "kind").level_names == ["x", "y", "(missing)", "(others)"]
    with pytest.raises(nc.InputError, match="they have kind"):
        nc.plot_mixing(history, "age")


def test_a_quantity_is_cut_at_its_quantiles():
    history, _ = with_attribute([*range(20, 40), None], False)
    mixing = Mixing.of(history, "kind")
    names = ["20 to 23", "24 to 27", "28 to 31", "32 to 35", "36 to 39"]
    found = Counter(mixing.level_names[level] for level in mixing.levels)
    assert found == dict.fromkeys(names, 4) | {"(missing)": 1}
