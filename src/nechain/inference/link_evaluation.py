"""How well a history's last links are predicted, beside two rules that learn nothing.

Average precision follows DyGLib's protocol: the links after the 0.85 quantile of the times are
taken in batches of 200, each link with one negative. The reciprocal rank is filtered: a query's
other true targets are left out, and ties get their mean rank.
"""

from typing import NamedTuple

import numpy as np
import polars as pl

from nechain.history.edge_data import EDGE_TYPE
from nechain.history.events import ADD_EDGE, CONTACT, distinct
from nechain.history.history import History
from nechain.history.times import to_series
from nechain.models.adaptive.model import Adaptive
from nechain.models.link_prediction.inputs import as_learnt
from nechain.support.arrays import Flags, Floats, Ints
from nechain.support.errors import InputError, ModelError

BATCH = 200
_TEST_QUANTILE = 0.85
# A long history's batches, and its ranked links, are spread evenly over its test period.
_MOST_BATCHES, _MOST_RANKED, _MOST_RANKED_CELLS = 200, 2000, 1 << 22


class Links(NamedTuple):
    """Links over a history's steps and node codes, with a number for each type."""

    step: Ints
    source: Ints
    target: Ints
    edge_type: Ints

    def take(self, rows: Ints | Flags | slice) -> Links:
        """Some of the links."""
        return Links._make(column[rows] for column in self)


class HeldOutLinks:
    """A history's links, which of them are tested, and what lay before any possible link."""

    def __init__(self, history: History) -> None:
        self.history, learnt = history, as_learnt(history)
        table, types = learnt.table, learnt.edge_types
        types = (
            pl.repeat(None, len(table.event), dtype=pl.String, eager=True)
            if types is None
            else types
        )
        self._type_names = types.unique().sort()
        numbers = types.rank("dense").fill_null(0).to_numpy().astype(np.int64) - (
            not types.has_nulls()
        )
        source, target = (end.astype(np.int64) for end in (table.source, table.target))
        links = Links(table.row_steps(), source, target, numbers)
        self.links = links = links.take((table.event == CONTACT) | (table.event == ADD_EDGE))
        if len(links.step) == 0 or links.step[0] == links.step[-1]:
            raise InputError("evaluating predictions needs links at two or more times")
        last_past = links.step[int(_TEST_QUANTILE * (len(links.step) - 1))]
        first = np.searchsorted(links.step, min(last_past + 1, links.step[-1]))
        starts = _spread(np.arange(first, len(links.step), BATCH), _MOST_BATCHES)
        rows = (starts[:, None] + np.arange(BATCH)).ravel()
        self.tested = links.take(rows[rows < len(links.step)])

        self._stride = len(history.times) + 1
        self._keys, self._first_rows, self._pairs = np.unique(
            self._key(links), return_index=True, return_inverse=True
        )
        self._pair_steps = np.sort(self._pairs * self._stride + links.step)
        self._node_steps = np.sort(
            np.append(links.source, links.target) * self._stride + np.tile(links.step, 2)
        )

    def random_negatives(self, rng: np.random.Generator) -> Links:
        """Each tested link with its target drawn from all the nodes that are ever targets."""
        links = self.links
        targets = links.target if self.history.directed else np.append(links.source, links.target)
        return self.tested._replace(target=rng.choice(distinct(targets), len(self.tested.step)))

    def historical_negatives(self, rng: np.random.Generator) -> Links:
        """For each tested link, a pair seen before its batch and not during it.

        Where there are too few such pairs, random negatives make up the number.
        """
        negatives = Links._make(column.copy() for column in self.random_negatives(rng))
        by_age = np.argsort(self._first_rows)
        first_rows = self._first_rows[by_age]
        for start in range(0, len(negatives.step), BATCH):
            steps = negatives.step[start : start + BATCH]
            first, stop = np.searchsorted(self.links.step, [steps[0], steps[-1] + 1])
            is_absent = np.ones(len(by_age), np.bool_)
            is_absent[self._pairs[first:stop]] = False
            earlier = by_age[: np.searchsorted(first_rows, first)]
            earlier = earlier[is_absent[earlier]]
            drawn = rng.choice(earlier, min(len(steps), len(earlier)), replace=False)
            for column, values in zip(
                negatives[1:], self.links.take(self._first_rows[drawn])[1:], strict=True
            ):
                column[start : start + len(drawn)] = values
        return negatives

    def queries(self, links: Links) -> pl.DataFrame:
        """Some links as the model is asked about them."""
        labels = self.history.labels
        return pl.DataFrame(
            {
                "time": to_series(self.history.times[links.step]),
                "source": labels.gather(links.source),
                "target": labels.gather(links.target),
                EDGE_TYPE: self._type_names.gather(links.edge_type),
            }
        )

    def edge_bank(self, links: Links) -> Floats:
        """EdgeBank with unlimited memory: whether each link has been seen before."""
        return (self._last_link(links) > 0).astype(float)

    def recency(self, links: Links) -> Floats:
        """Scores that rank links by when they were last seen, and then by when the target was."""
        active = self._last_before(self._node_steps, links.target, links.step)
        return self._last_link(links) + active / self._stride

    def to_all_targets(self, links: Links) -> Links:
        """Each link with every node in turn as its target."""
        nodes = self.history.nodes
        repeated = Links._make(np.repeat(column, nodes) for column in links)
        return repeated._replace(target=np.tile(np.arange(nodes), len(links.step)))

    def happened(self, links: Links) -> Flags:
        """Whether each link is one of its step's."""
        is_latest: Flags = self._last_link(links._replace(step=links.step + 1)) == links.step + 1
        return is_latest

    def _key(self, links: Links) -> Ints:
        source, target = links.source, links.target
        if not self.history.directed:
            source, target = np.minimum(source, target), np.maximum(source, target)
        keys: Ints = (links.edge_type * self.history.nodes + source) * self.history.nodes + target
        return keys

    def _last_link(self, links: Links) -> Ints:
        keys = self._key(links)
        pairs = np.searchsorted(self._keys[:-1], keys)
        last = self._last_before(self._pair_steps, pairs, links.step)
        return np.where(self._keys[pairs] == keys, last, 0)

    def _last_before(self, seen: Ints, items: Ints, steps: Ints) -> Ints:
        """One more than each item's last step before some step, or 0 if it has none."""
        places = np.searchsorted(seen, items * self._stride + steps) - 1
        found = seen[places] - items * self._stride + 1
        return np.where(places >= 0, np.maximum(found, 0), 0)


def evaluate_prediction(
    history: History, model: Adaptive | None = None, *, seed: int = 0
) -> pl.DataFrame:
    """How well the last 15% of a history's links are predicted, each from what came before it.

    There is a row for each `method`: nechain, EdgeBank and recency. `ap_random` and `ap_historical`
    are average precisions against two kinds of negative, where guessing gives 0.5. `mrr` is the
    mean reciprocal rank of the true target among all nodes.
    """
    if not isinstance(model, Adaptive | None):
        raise ModelError("only the adaptive model can be evaluated as a link predictor")
    model, held, rng = model or Adaptive(), HeldOutLinks(history), np.random.default_rng(seed)
    rules, columns = (held.edge_bank, held.recency), {}
    for name, draw in (
        ("ap_random", held.random_negatives),
        ("ap_historical", held.historical_negatives),
    ):
        links = Links._make(map(np.append, held.tested, draw(rng), strict=True))
        scores = model.score_pairs(history, held.queries(links), given_source=name == "ap_random")
        columns[name] = [
            average_precision(*np.split(each, 2))
            for each in (scores, *(rule(links) for rule in rules))
        ]
    most = min(_MOST_RANKED, _MOST_RANKED_CELLS // history.nodes + 1)
    ranked = held.tested.take(_spread(np.arange(len(held.tested.step)), most))
    everyone, table = (
        held.to_all_targets(ranked),
        model.score_targets(history, held.queries(ranked)),
    )
    is_true = held.happened(everyone).reshape(table.shape)
    columns["mrr"] = [
        float(reciprocal_ranks(np.reshape(each, table.shape), ranked.target, is_true).mean())
        for each in (table.ravel().astype(float), *(rule(everyone) for rule in rules))
    ]
    return pl.DataFrame({"method": ["nechain", "EdgeBank", "recency"], **columns})


def average_precision(true: Floats, false: Floats) -> float:
    """The mean over batches of the mean precision at the score of each true link."""
    precisions = []
    for start in range(0, len(true), BATCH):
        ours, others = np.sort(true[start : start + BATCH]), np.sort(false[start : start + BATCH])
        found, wrong = (len(each) - np.searchsorted(each, ours) for each in (ours, others))
        precisions.append(np.mean(found / (found + wrong)))
    return float(np.mean(precisions))


def reciprocal_ranks(scores: Floats, targets: Ints, is_true: Flags) -> Floats:
    """One over the rank of each row's target, among itself and the columns that are not true."""
    own = scores[np.arange(len(scores)), targets, None]
    above, level = (((order) & ~is_true).sum(axis=1) for order in (scores > own, scores == own))
    ranks: Floats = 1 + above + level / 2
    return 1 / ranks


def _spread(values: Ints, most: int) -> Ints:
    return values if len(values) <= most else values[np.arange(most) * len(values) // most]
