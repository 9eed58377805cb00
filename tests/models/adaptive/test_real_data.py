"""On slices of real temporal networks, the model predicts better than simple baselines do."""

from collections import Counter

import numpy as np
import polars as pl
import pytest

import nechain as nc
from nechain.models.adaptive.counting import Counting, CountingProcess

ROWS, QUERIES = 12_000, 300


def reciprocal_rank(scores, true):
    """Ties count half."""
    return 1 / ((scores > scores[true]).sum() + ((scores == scores[true]).sum() + 1) / 2)


@pytest.mark.parametrize("file", ["CollegeMsg.txt", "out.radoslaw_email_email"])
def test_targets_rank_higher_than_by_recency_or_frequency(data, file):
    rows = nc.read(data / file).to_frame().filter(event="contact").head(ROWS).drop("event")
    history = nc.History.from_frame(rows, kind="contacts", directed=True)
    asked = rows.tail(ROWS // 2).sample(QUERIES, seed=1)
    nodes = history.labels.to_list()
    queries = asked.drop("target").join(
        pl.DataFrame({"target": history.labels}), how="cross", maintain_order="left_right"
    )
    scores = nc.Adaptive().score_pairs(history, queries).reshape(QUERIES, len(nodes))
    ranks = []
    for query, model in zip(asked.iter_rows(named=True), scores, strict=True):
        past = rows.filter(pl.col("time") < query["time"])
        partners = past.filter(source=query["source"])["target"].to_list()
        latest, counts = {node: place for place, node in enumerate(partners, 1)}, Counter(partners)
        baselines = [[each.get(node, 0) for node in nodes] for each in (latest, counts)]
        true = nodes.index(query["target"])
        ranks.append([reciprocal_rank(np.array(each), true) for each in (model, *baselines)])
    gains = np.array(ranks)[:, :1] - np.array(ranks)[:, 1:]
    # The gain in mean reciprocal rank is more than two standard errors.
    assert (gains.mean(axis=0) > 2 * gains.std(axis=0) / np.sqrt(QUERIES)).all()


def test_sampled_contacts_cost_less_than_under_the_counting_codec(data):
    whole = nc.read(data / "hospital_lyon_contacts.dat.gz")
    history = whole[: whole.times[3000]]
    model = nc.Adaptive().settled(history)
    steps = model.steps(history)
    counting = CountingProcess(Counting(), directed=history.directed).write(steps)
    written = model.process(directed=history.directed).write(steps)
    assert len(written.payload) < 0.9 * len(counting.payload)
