"""Who interacts with whom, by an attribute or by inferred group: a mixing matrix and a backbone."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.spans import chained
from nechain.inference.explanation.result import Explanation
from nechain.models.relational.covariates import ATTRIBUTE, GROUPS, MISSING, Covariate
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted

OTHERS = "(others)"
_MOST_LEVELS, _QUANTILES = 12, 5
_MOST_NODES_DRAWN, _PAIRS_A_NODE = 150, 3


def partitions(explanation: Explanation) -> list[str]:
    """The attributes and the groups among the mechanisms found, from the strongest."""
    return [name for name in explanation.present if name == GROUPS or name.startswith(ATTRIBUTE)]


def shared_levels(covariate: Covariate) -> list[str]:
    """The levels of several nodes, from the largest. A value that one node has would name it."""
    return covariate.level_names[: int((np.bincount(covariate.levels) > 1).sum())]


@dataclass(frozen=True, eq=False)
class Mixing:
    """A history's nodes in a few levels, and the contacts or edges of each pair of nodes."""

    history: History
    name: str
    is_quantity: bool
    level_names: list[str]
    # Each node's level; and the same before small ones are pooled, with -1 for a missing value.
    levels: Ints
    classes: Ints
    # A row for each pair, without loops: source, target and count.
    pairs: pl.DataFrame

    @classmethod
    def of(cls, history: History, by: Explanation | str) -> Mixing:
        """By the attribute of this name, or by the groups of an explanation."""
        values = _groups(history, by) if isinstance(by, Explanation) else _attribute(history, by)
        _, edges, contacts = history.net().lifespans
        spans = chained(edges, contacts).oriented(history.directed)
        pairs = (
            pl.DataFrame({"source": spans.source, "target": spans.target})
            .filter(pl.col("source") != pl.col("target"))
            .group_by("source", "target")
            .len("count")
            .sort("count", "source", "target", descending=[True, False, False])
        )
        if pairs.is_empty():
            raise InputError("the history has no edge between two nodes")
        covariate = Covariate.of("", values)
        if covariate.numbers is None:
            names, levels = _pooled_levels(covariate)
            classes = np.where(values.is_null().to_numpy(), -1, covariate.levels)
        else:
            names, levels = _quantile_levels(values, covariate.numbers)
            classes = np.where(np.isfinite(covariate.numbers), levels, -1)
        is_quantity = covariate.numbers is not None
        return cls(history, values.name, is_quantity, names, levels, classes, pairs)

    @cached_property
    def counts(self) -> Floats:
        """The count from each level to each. An undirected pair counts half in each direction."""
        source, target, count = self.pairs.to_numpy().T
        size = len(self.level_names)
        cells = self.levels[source] * size + self.levels[target]
        matrix = np.bincount(cells, count, size * size).reshape(size, size).astype(np.float64)
        return matrix if self.history.directed else (matrix + matrix.T) / 2

    @property
    def expected(self) -> Floats:
        """The counts if the two ends were independent: row sum times column sum over the total."""
        counts = self.counts
        return np.outer(counts.sum(axis=1), counts.sum(axis=0)) / float(counts.sum())

    def shares_within(self) -> tuple[float, float]:
        """The share of the counts between nodes that are alike, as observed and as expected."""
        source, target, count = self.pairs.to_numpy().T
        first, second = self.classes[source], self.classes[target]
        shares, size = count / count.sum(), self.classes.max() + 2
        sent, received = (np.bincount(end + 1, shares, size)[1:] for end in (first, second))
        if not self.history.directed:
            sent = received = (sent + received) / 2
        return float(shares[(first == second) & (first >= 0)].sum()), float(sent @ received)

    @cached_property
    def by_activity(self) -> Ints:
        """The nodes that have any partner, from the one with the highest count."""
        source, target, count = self.pairs.to_numpy().T
        totals = np.bincount(np.append(source, target), np.tile(count, 2))
        return np.argsort(-totals, kind="stable")[: np.count_nonzero(totals)]

    def members(self) -> dict[str, Ints]:
        """The nodes of each level that has any with a partner, from the most active."""
        levels = self.levels[self.by_activity]
        return {
            self.level_names[level]: self.by_activity[levels == level]
            for level in np.unique(levels)
        }

    def backbone(self) -> list[tuple[int, int]]:
        """The few strongest pairs of each of the most active nodes, among those nodes."""
        busiest = self.by_activity[:_MOST_NODES_DRAWN].tolist()
        among = self.pairs.filter(pl.col("source").is_in(busiest), pl.col("target").is_in(busiest))
        among = among if among.height else self.pairs.head(_MOST_NODES_DRAWN // 2)
        # Pairs of equal counts come in a random order, so that low codes do not become hubs.
        ranked = among.sample(fraction=1, shuffle=True, seed=0).sort(
            "count", descending=True, maintain_order=True
        )
        ends = ranked.with_columns(node=pl.concat_list("source", "target")).explode("node")
        strongest = ends.group_by("node", maintain_order=True).head(_PAIRS_A_NODE)
        return sorted(set(strongest.select("source", "target").iter_rows()))


def _groups(history: History, explanation: Explanation) -> pl.Series:
    if GROUPS not in explanation.present:
        raise InputError("the explanation found no groups; name a node attribute instead")
    labels = history.labels.cast(pl.String)
    groups = labels.replace_strict(explanation.model.groups, default=None)
    return groups.cast(pl.String).alias("group")


def _attribute(history: History, name: str) -> pl.Series:
    attributes = history.node_attributes.drop("node")
    if name not in attributes.columns:
        known = listed(attributes.columns) or "none"
        raise InputError(f"the nodes have no attribute {quoted(name)}; they have {known}")
    return attributes[name]


def _pooled_levels(covariate: Covariate) -> tuple[list[str], Ints]:
    """The names of the levels in natural order, and each node's. Small levels are pooled."""
    names = shared_levels(covariate)[:_MOST_LEVELS]
    ordered = sorted(names, key=_natural_key)
    places = np.array([*map(ordered.index, names), len(names)])
    has_others = len(names) < len(covariate.level_names)
    return ordered + [OTHERS] * has_others, places[np.minimum(covariate.levels, len(names))]


def _quantile_levels(values: pl.Series, numbers: Floats) -> tuple[list[str], Ints]:
    """The same for a quantity, which is cut at its quantiles."""
    order = np.argsort(numbers)[: np.count_nonzero(np.isfinite(numbers))]
    cuts = np.unique(numbers[order[np.arange(_QUANTILES) * len(order) // _QUANTILES]])
    bounds = np.append(np.searchsorted(numbers[order], cuts), len(order)).tolist()
    shown = (values.round_sig_figs(3) if values.dtype.is_float() else values).gather(order)
    names = [
        " to ".join(dict.fromkeys([str(shown[first]), str(shown[stop - 1])]))
        for first, stop in pairwise(bounds)
    ]
    levels = np.where(np.isfinite(numbers), np.searchsorted(cuts, numbers, "right") - 1, len(cuts))
    return names + [MISSING] * (len(order) < len(numbers)), levels


def _natural_key(name: str) -> tuple[bool, str]:
    """Sorts "2" before "10", and the missing last."""
    return name == MISSING, re.sub(r"\d+", lambda digits: digits[0].zfill(20), name)
