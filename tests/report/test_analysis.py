import json
import math
import pickle
from concurrent.futures import ThreadPoolExecutor
from itertools import combinations_with_replacement

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import nechain as nc
from nechain.report.calendar import Calendar
from nechain.report.chain_fit import ChainFit
from nechain.report.code_lengths import naive_cost
from nechain.report.example import CHANGE, INCIDENT
from nechain.report.plots.time_bins import Windows
from nechain.report.stretch_changes import StretchChanges

STEADY = nc.ErdosRenyiChain(add=[0.5, 0.4, 0.3, 0], remove=[0, 0.3, 0.4, 0.5], q=0.7)


def test_the_report_finds_all_that_the_example_has(example):
    found = example.explanation
    assert {"groups", "reciprocity", "rhythm"} <= set(found.present)
    assert list(found.rhythms) == ["daily", "weekly"]
    teams = found.groups.select("group", pl.col("node").str.extract("(.*)-")).unique()
    assert teams.height == teams["group"].n_unique() == 4
    (change,), incident = example.changes, example.atypical[0]
    assert abs(change.time - CHANGE) < np.timedelta64(2, "D")
    assert change.mechanisms[0] == "reciprocity"
    assert incident.start <= INCIDENT[1]
    assert INCIDENT[0] <= incident.end
    for words in ("replies", "groups", "a daily and a weekly rhythm", "change once", "support-7"):
        assert words in example.summary


def test_a_chain_that_cannot_fit_is_fitted_only_on_request(history_of):
    history = history_of(*((time, f"n{time % 3}", "hub") for time in range(40)))
    found = nc.analyze(history)
    for shown in (" ".join(str(found).split()), found.to_html(), found._repr_html_()):
        assert "92% of contacts repeat a pair" in shown
    assert "result" not in vars(found.chain)
    assert found.to_dict()["fit"]["laws"] == nc.fit(history).laws


def test_the_laws_lead_where_they_fit(turnover):
    text, page = str(turnover), turnover.to_html()
    assert "Attachment: goes as (degree" in text
    assert page.index('id="laws"') < page.index('id="changes"')
    assert "nechain failed" not in page


def test_edges_that_flip_among_few_nodes_are_no_objection_to_a_chain():
    flips = nc.Chain(
        nc.Schedule.constant(add=0, remove=0, add_edge=0.5, remove_edge=0.5),
        nc.laws.BarabasiAlbert(1),
    )
    assert ChainFit(flips.simulate(2000, start=12, seed=1), False, False).objection == ""


def test_the_parts_are_those_of_the_single_calls(example):
    history = example.history
    assert example.bits_per_event == nc.Adaptive().score(history).bits_per_event
    assert example.costs["adaptive"].total == pytest.approx(example.bits_per_event)
    assert example.explanation.verdicts == nc.explain(history).verdicts
    assert example.changes == nc.find_changes(history)
    frame = example.to_frame()
    assert frame["nodes"].to_list() == history.track("nodes").tolist()
    assert frame["bits"][1:].sum() == pytest.approx(example.bits_per_event * history.events)
    first = example.atypical[0]
    marked = frame.filter(stretch=1)["time"].to_numpy()
    assert (marked[0], marked[-1]) == (first.start, first.end)
    assert [each.bits for each in example.costliest] == pytest.approx(
        frame["bits"][1:].sort(descending=True)[:5].to_list()
    )


def test_an_analysis_can_come_from_any_executor_and_be_sent_on(history_of):
    history = history_of((1, "a", "b"), (2, "b", "c"), (4, "a", "b"))
    with ThreadPoolExecutor(1) as executor:
        there = nc.analyze(history, executor=executor)
    assert str(pickle.loads(pickle.dumps(there))) == str(nc.analyze(history))


def test_a_stationary_history_gets_the_rate_of_its_chain():
    steps = 20_000
    history = STEADY.simulate(steps, seed=3)
    found, truth = nc.analyze(history), STEADY.entropy_rate().value
    # Steps are weakly dependent, so the error of independent ones is doubled.
    error = 2 * STEADY.score(history).bits.std() / math.sqrt(steps)
    assert found.rates.chain.value == pytest.approx(truth, abs=4 * error)
    assert truth - 6 * error < found.rates.adaptive < 1.5 * truth
    assert "Entropy rate" in str(found)


def test_a_growing_history_gets_no_rate():
    growth = nc.Chain(nc.Schedule.constant(), nc.laws.BarabasiAlbert(2)).simulate(400, seed=1)
    found = nc.analyze(growth)
    assert found.to_dict()["entropy_rate"] is None
    assert "still growing" in str(found)


@pytest.mark.parametrize(("directed", "pairs"), [(True, 9), (False, 6)])
def test_the_naive_code_counts_the_possibilities(history_of, directed, pairs):
    rows = (10, "a", "b"), (20, "b", "c"), (20, "a", "b"), (50, "c", "a")
    timings = len(list(combinations_with_replacement([20, 30, 40, 50], 3)))
    cost = naive_cost(history_of(*rows, directed=directed))
    assert cost == pytest.approx((math.log2(pairs**3) / 4, math.log2(timings) / 4))


def test_several_files_and_histories_are_analyzed_apart(history_of, tmp_path):
    one, other = history_of((1, "a", "b"), (2, "b", "c")), history_of((1, "a", "b"), (5, "a", "b"))
    nc.write(one, path := tmp_path / "one.csv")
    found = nc.analyze_each([path, other], false_alarm_rate=0.05)
    assert [each.history for each in found] == [one, other]
    assert (found[0].name, found[1].false_alarm_rate) == ("one.csv", 0.05)
    with pytest.raises(nc.InputError, match="takes a list"):
        nc.analyze_each(path)


@pytest.mark.parametrize(
    ("broken", "part"),
    [
        ("chain_fit.fit", "fit"),
        ("analysis.AdaptivePredictor", "surprise"),
        ("analysis.explain", "mechanisms"),
        ("analysis.find_changes", "changes"),
    ],
)
@pytest.mark.parametrize("error", [nc.TooLargeError("out of room"), KeyError("out of room")])
def test_a_part_that_fails_says_why_and_the_rest_appears(
    history_of, monkeypatch, broken, part, error
):
    def fail(*_, **__):
        raise error

    monkeypatch.setattr(f"nechain.report.{broken}", fail)
    found = nc.analyze(history_of((1, "a", "b"), (2, "b", "c"), (4, "a", "b")))
    assert found.missing[part].is_fault == isinstance(error, KeyError)
    assert len(found.costs) == (2 if part in ("fit", "surprise") else 3)
    for shown in (" ".join(str(found).split()), found._repr_html_(), json.dumps(found.to_dict())):
        assert "out of room" in shown
    if isinstance(error, KeyError):
        page = found.to_html()
        assert "out of room" in page
        assert "Number of nodes over time" in page


@pytest.mark.parametrize(
    "rows",
    [
        [(1, "a", "b")],
        [(1, "a", "a"), (2, "a", "a")],
        [(1, "add_node", "a", None), (2, "tick", None, None), (3, "tick", None, None)],
        [(time, "add_node", f"n{time}", None) for time in range(12)],
        [(time, "tick", None, None) for time in range(12)],
        [(1, "add_edge", "a", "b"), (2, "contact", "a", "c"), (3, "remove_node", "a", None)],
        [(1700000000123456789 + time, "a", "b") for time in range(3)],
        [(-1e300, "a", "b"), (0.1, "b", "c"), (1e300, "a", "c")],
    ],
    ids=["one step", "loops", "still", "no edges", "no events", "mixed", "nanoseconds", "vast"],
)
def test_odd_histories_get_a_report_without_a_fault(history_of, rows):
    found = nc.analyze(history_of(*rows))
    assert math.isfinite(found.bits_per_event)
    assert "nechain failed" not in str(found) + found.to_html() + found._repr_html_()


def test_what_is_not_a_history_is_refused(history_of):
    history = history_of((1, "a", "b"))
    with pytest.raises(nc.InputError, match=r"nechain\.read"):
        nc.analyze("messages.csv")
    with pytest.raises(nc.InputError, match="no steps"):
        nc.analyze(history[5:])
    with pytest.raises(nc.InputError, match="false-alarm"):
        nc.analyze(history, false_alarm_rate=2)


def test_labels_cannot_steer_a_terminal_or_a_notebook(history_of):
    label = "\x1b[2J\n<b>"
    found = nc.analyze(history_of((1, "a", "b"), (2, label, "b")), name="<i>\x07")
    assert r"\x1b[2J\n<b>" in str(found)
    assert not {"\x1b", "\x07"} & set(str(found))
    assert "<i>" not in found._repr_html_()


@pytest.mark.parametrize(
    ("times", "period", "length"),
    [
        ([3, 10], "3 to 10", "7 time units"),
        ([1089632769, 1089632772], "2004-07-12 11:46:09 to 11:46:12", "3 seconds"),
        ([1089590400000, 1089763200000], "2004-07-12 to 2004-07-14", "2 days"),
        (
            [1089632769.25, 1089632769.5],
            "2004-07-12 11:46:09.250 to 11:46:09.500",
            "250 milliseconds",
        ),
    ],
)
def test_times_are_shown_as_people_read_them(history_of, times, period, length):
    calendar = Calendar.of(history_of(*((time, "a", "b") for time in times)))
    assert (calendar.period(*times), calendar.length(*times)) == (period, length)


@given(
    st.sets(st.integers(0, 10**7), min_size=1),
    st.sampled_from([-500, 0, 10**9]),
    st.integers(1, 500),
)
def test_each_step_lies_in_its_window(history_of, times, origin, most):
    history = history_of(*((origin + time, "a", "b") for time in times))
    windows, places = Windows.of(history, most), Calendar.of(history).positions(history.times)
    assert (np.searchsorted(windows.bounds, places, "right") - 1 == windows.of_step).all()
    assert len(windows.bounds) <= most + 3
    assert windows.sums(np.ones(len(times))).sum() == len(times) - 1


@pytest.mark.parametrize("seed", range(4))
def test_the_changes_in_a_stretch_agree_with_its_graphs(seed):
    chain = nc.ErdosRenyiChain(nc.Schedule.of_size(12, 0.45, 0.35), q=0.4)
    history = chain.simulate(30, start=8, seed=seed)
    graphs = list(history)[9:21]
    subgraph = StretchChanges.of(history, 10, 20).subgraph()
    names = {
        (True, True): "stayed",
        (True, False): "went",
        (False, True): "came",
        (False, False): "came and went",
    }
    assert subgraph.nodes
    for node, status in subgraph.nodes.items():
        assert status == names[node in graphs[0], node in graphs[-1]]
    for edge, status in subgraph.edges.items():
        assert status == names[graphs[0].has_edge(*edge), graphs[-1].has_edge(*edge)]
    seen = [{frozenset(edge) for edge in graph.edges} for graph in graphs]
    changed = {frozenset(edge) for edge, status in subgraph.edges.items() if status != "stayed"}
    assert changed == set.union(*seen) - set.intersection(*seen)
