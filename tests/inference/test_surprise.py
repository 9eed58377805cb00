import numpy as np
import polars as pl
import pytest

import nechain as nc
from tests.inference.anomalies.streams import CHAIN, contacts, events, messages, with_rows


@pytest.mark.parametrize("model", [None, CHAIN], ids=["adaptive", "chain"])
def test_the_tables_add_up_to_the_models_score(model):
    history = CHAIN.simulate(400, seed=1)
    tables, score = nc.surprise(history, model), (model or nc.Adaptive()).score(history)
    steps = tables.steps()
    assert steps["bits"][1:].to_numpy() == pytest.approx(score.bits)
    assert tables.total == pytest.approx(score.total)
    by_step = tables.events().group_by("time", maintain_order=True).agg(pl.col("bits").sum())
    assert by_step["bits"].to_list() == pytest.approx(steps.filter(pl.col("events") > 0)["bits"])
    windows = tables.windows(100)
    assert windows["time"].to_list() == [0, 100, 200, 300, 400]
    assert windows["bits"][1] == pytest.approx(score.bits[99:199].sum())


def test_a_node_has_the_bits_of_its_events():
    tables = nc.surprise(contacts(messages(1, 300)))
    rows, nodes = tables.events(), tables.nodes()
    assert nodes["bits"].is_sorted(descending=True)
    for node, count, bits in nodes.select("node", "events", "bits").rows():
        own = rows.filter((pl.col("source") == node) | (pl.col("target") == node))
        assert (count, bits) == (len(own), pytest.approx(own["bits"].sum()))


def test_a_step_that_the_chain_forbids_costs_infinity_and_is_flagged():
    history = CHAIN.simulate(500, seed=2)
    edge = next(iter(history.at(300).edges))
    frame = with_rows(
        history.to_frame(), time=300, event="remove_edge", source=edge[:1], target=edge[1:]
    )
    tables = nc.surprise(events(frame), CHAIN)
    assert np.isinf(tables.steps()["bits"][300])
    assert tables.atypical()[0].start <= 300 <= tables.atypical()[0].end


def test_bad_arguments():
    history = CHAIN.simulate(3, seed=1)
    with pytest.raises(nc.ModelError, match="load_model"):
        nc.surprise(history, "chain.toml")
    with pytest.raises(nc.InputError, match="false-alarm rate"):
        nc.find_atypical(history, false_alarm_rate=5)
