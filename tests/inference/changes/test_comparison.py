"""`compare`: calibration on pairs from one process, planted differences, and bad input."""

import json
from functools import partial

import numpy as np
import polars as pl
import pytest
from scipy.stats import kstest

import nechain as nc
from benchmarks.planted_changes import bursty, rescaled
from benchmarks.planted_events import answered, classes, closing, noise, switching


def test_p_values_are_uniform_under_bursts_at_different_lengths():
    pairs = [(bursty(seed, events=600), bursty(100 + seed, events=1000)) for seed in range(20)]
    found = [nc.compare(*pair) for pair in pairs]
    assert kstest([each.p_value for each in found], "uniform").pvalue > 0.001
    assert sum(each.divergence.lower == 0 for each in found) >= 16


@pytest.mark.parametrize(
    ("mechanism", "first", "second"),
    [
        ("reciprocity", noise, answered),
        ("closure", partial(closing, share=0), closing),
        ("persistence", switching, partial(switching, off=lambda _: 0.12)),
    ],
)
def test_a_planted_difference_is_named(mechanism, first, second):
    found = nc.compare(first(1), second(2))
    assert found.p_value < 0.01
    assert 0 < found.divergence.lower < found.divergence.value < found.divergence.upper
    assert found.differences.select("mechanism", "direction").row(0) == (mechanism, "stronger")


def test_groups_show_as_groups_or_as_the_closure_that_they_cause():
    first = nc.compare(noise(1), classes(2)).differences.row(0, named=True)
    assert first["mechanism"] in ("groups", "closure")
    assert first["direction"] == "stronger"


def test_an_attribute_that_both_have_is_compared():
    table = pl.DataFrame({"node": range(60), "class": [f"c{node % 3}" for node in range(60)]})
    found = nc.compare(*(each.with_node_attributes(table) for each in (classes(1), noise(2))))
    assert found.differences.select("mechanism", "direction").row(0) == (
        "attribute:class",
        "weaker",
    )


def test_the_unit_of_time_changes_nothing():
    first, second = answered(1), answered(2, share=0.3)
    assert nc.compare(first, rescaled(second, 0.001)) == nc.compare(first, second)


def test_the_result_shows_itself():
    found = nc.compare(noise(1), answered(2))
    assert "In the second, there is more reciprocity." in repr(found)
    assert "<table" in found._repr_html_()
    assert json.loads(json.dumps(found.to_dict()))["differences"][0]["mechanism"] == "reciprocity"
    assert nc.plot_comparison(found).get_yticklabels()[0].get_text() == "reciprocity"


@pytest.mark.parametrize(
    ("second", "message"),
    [
        (partial(noise, events=50), "the second history has .* contacts after its first step"),
        (partial(noise, directed=False), "only the first history is directed"),
        (partial(switching, directed=True), "only the second history has ties that last"),
        (np.zeros, "expected a History"),
    ],
)
def test_what_cannot_be_compared_is_refused(second, message):
    with pytest.raises(nc.InputError, match=message):
        nc.compare(noise(1), second(2))
