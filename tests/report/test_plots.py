import io
import sys

import numpy as np
import pytest
from matplotlib.figure import Figure

import nechain as nc


def heights(area):
    """The value in each window of a filled step plot, left to right."""
    corners = area.get_paths()[0].vertices
    flat = corners[:-1][(np.diff(corners[:, 1]) == 0) & (np.diff(corners[:, 0]) != 0)]
    return flat[flat[:, 1] != 0, 1]


def test_a_thinned_track_keeps_its_extremes_and_its_ends(example):
    edges = example.history.track("edges")
    drawn = nc.plot_track(example.history, "edges").lines[0].get_ydata()
    assert len(drawn) < len(edges) / 4
    for pick in (np.min, np.max, lambda values: values[0], lambda values: values[-1]):
        assert pick(drawn) == pick(edges)


def test_contacts_expire_between_the_steps(history_of):
    history = history_of((0, "a", "b"), (100, "a", "b")).with_lifetime(10)
    line = nc.plot_track(history, "edges").lines[0]
    assert line.get_xydata().tolist() == [[0, 1], [10, 0], [100, 1]]


def test_churn_counts_the_edges_that_go_with_their_node(history_of):
    history = history_of(
        (0, "add_edge", "a", "b"),
        (1, "add_edge", "a", "c"),
        (1, "add_edge", "b", "c"),
        (3, "remove_node", "a", None),
    )
    came, went = nc.plot_churn(history).collections
    assert (heights(came).tolist(), heights(went).tolist()) == ([2], [-2])


def test_the_surprise_adds_up_and_ranks_its_stretches(example):
    ax = nc.plot_surprise(example)
    assert heights(ax.collections[0]).sum() == pytest.approx(example.surprise.total)
    assert [text.get_text() for text in ax.texts][:1] == ["1"]


def test_each_plot_draws_where_it_is_told_and_leaves_pyplot_alone(example, turnover):
    history, small = example.history, example.history[:"2025-03-04"]
    plots = [
        (nc.plot_costs, turnover),
        (nc.plot_mechanisms, example.explanation),
        (nc.plot_rhythm, example.explanation, "weekly"),
        (nc.plot_mixing, history, example.explanation),
        (nc.plot_groups, history, example.explanation),
        (nc.plot_stretch, history, example.atypical[0]),
        (nc.plot_strip, history),
        (nc.plot_goodness, nc.fit(small, quick=True).check(runs=2, held_out=0, seed=1)),
        (nc.plot_forecast, small, nc.forecast(small, steps=3, runs=19, seed=1)),
    ]
    pyplot = sys.modules.get("matplotlib.pyplot")
    before = pyplot and pyplot.get_fignums()
    for plot, *arguments in plots:
        ax = Figure().add_subplot()
        assert plot(*arguments, ax=ax) is ax
        assert ax.has_data()
    assert nc.plot_costs(turnover).figure._repr_png_().startswith(b"\x89PNG")
    pyplot = sys.modules.get("matplotlib.pyplot")
    assert before == (pyplot and pyplot.get_fignums())


def test_labels_are_not_mathematics(history_of):
    ax = nc.plot_strip(history_of((1, "$x^$", "b"), (2, "b", r"\frac{")))
    ax.figure.savefig(io.BytesIO(), format="png")
    assert {"$x^$", r"\frac{"} <= {text.get_text() for text in ax.texts}


def test_a_strip_too_large_to_read_is_refused():
    history = nc.Chain(nc.Schedule.constant(), nc.laws.BarabasiAlbert(1)).simulate(1, start=400)
    with pytest.raises(nc.TooLargeError, match="subset"):
        nc.plot_strip(history)
