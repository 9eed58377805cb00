"""Node attributes and groups as terms of the model.

A category gives an effect for "the same level", a main effect for each level at each end, and a
mixing matrix of what is left for each pair of levels. The matrix has a narrow prior, which makes
its entries sum to 0 on and off the diagonal, so "the same level" is the mean contrast between
the two. A number gives its absolute difference, and a main effect at each end.
"""

from dataclasses import dataclass
from itertools import product

import numpy as np
import polars as pl

from nechain.models.relational.design import WEAK_PRIOR, Term, single_term
from nechain.models.relational.statistics import Effect
from nechain.support.arrays import Codes, Flags, Floats

GROUPS, ATTRIBUTE, MISSING = "groups", "attribute:", "(missing)"
# Whole numbers with more distinct values than this are a quantity. With more levels than this,
# a category has only the diagonal of its mixing matrix.
_MOST_MIXED_LEVELS = 12
# The levels past the largest so many have no effects of their own.
_MOST_NAMED_LEVELS = 64
_MAIN_EFFECT_PRIOR, _MIXING_PRIOR = 2.0, 0.7


@dataclass(frozen=True)
class Covariate:
    """A value for each node. Levels are numbered from the one with the most nodes."""

    mechanism: str
    name: str
    levels: Codes
    level_names: list[str]
    # For a quantity: each node's value less the mean, or NaN.
    numbers: Floats | None
    # Whether equal values may be alike in a way that near ones are not.
    is_discrete: bool = True

    @classmethod
    def of(cls, mechanism: str, values: pl.Series) -> Covariate:
        """The covariate of a column with a row for each node. Missing is a level of its own."""
        numbers, is_discrete = None, True
        if values.dtype.is_numeric() or values.dtype.is_temporal():
            physical = values if values.dtype.is_numeric() else values.to_physical()
            floats = physical.cast(pl.Float64).to_numpy()
            known = floats[np.isfinite(floats)]
            is_discrete = bool((known == known.round()).all())
            if len(np.unique(known)) > (_MOST_MIXED_LEVELS if is_discrete else 2):
                numbers = np.where(np.isfinite(floats), floats - known.mean(), np.nan)
        text = values.cast(pl.String).fill_null(MISSING).alias("level")
        counts = text.value_counts().sort(["count", "level"], descending=[True, False])
        levels = text.cast(pl.Enum(counts["level"])).to_physical().to_numpy().astype(np.int32)
        return cls(mechanism, values.name, levels, counts["level"].to_list(), numbers, is_discrete)

    def end_terms(self, end: str, nodes: Codes) -> list[Term]:
        """The main effects of the nodes at one end, "source" or "target"."""
        if self.numbers is not None:
            values = self.numbers[nodes]
            terms = [self._quantity(f"{end} {self.name}", values)]
            if np.isnan(self.numbers).any():
                terms.append(
                    single_term(self._effect(f"{end} {self.name} {MISSING}"), np.isnan(values))
                )
            return terms
        names = self._named_levels()
        effects = [self._effect(f"{end} {self.name} = {level}") for level in names]
        levels = self.levels[nodes]
        indexes = np.where(levels < len(names), levels, -1)
        return [Term(effects, indexes, _MAIN_EFFECT_PRIOR)] if len(names) > 1 else []

    def similarity_terms(self, sources: Codes, targets: Codes, prefix: str = "") -> list[Term]:
        """Whether the two nodes of each pair have the same level, and how far apart they are."""
        terms = []
        if self.numbers is None or self.is_discrete:
            is_same = self.levels[sources] == self.levels[targets]
            terms.append(single_term(self._effect(f"{prefix}same {self.name}"), is_same))
        if self.numbers is not None:
            difference = np.abs(self.numbers[sources] - self.numbers[targets])
            terms.append(self._quantity(f"{prefix}difference in {self.name}", difference))
            if np.isnan(self.numbers).any():
                unknown = self._effect(f"{prefix}difference in {self.name} {MISSING}")
                terms.append(single_term(unknown, np.isnan(difference)))
        return terms

    def pair_terms(
        self, sources: Codes, targets: Codes, is_first: Flags, directed: bool
    ) -> list[Term]:
        """All the terms of a target's choice. `is_first` marks the pairs that have no past."""
        terms = self.similarity_terms(sources, targets)
        # Likeness says most about a pair's first event. After that, its own past says more.
        terms += [
            Term(
                [self._effect(f"{term.effects[0].name}, extra for a new pair")],
                term.values * is_first[:, None],
                term.prior_sd,
                requires="repetition",
            )
            for term in terms
        ]
        terms += self.end_terms("target", targets)
        names = self._named_levels()
        if self.numbers is not None or len(names) <= 2:
            return terms
        cells = np.full((len(names) + 1, len(names) + 1), -1, np.int32)
        effects: list[Effect] = []
        for first, second in product(range(len(names)), repeat=2):
            if first != second and len(names) > _MOST_MIXED_LEVELS:
                continue
            if directed or names[first] <= names[second]:
                cells[first, second] = len(effects)
                cells[second, first] = cells[second, first] if directed else len(effects)
                joint = "to" if directed else "with"
                effects.append(self._effect(f"{self.name} {names[first]} {joint} {names[second]}"))
        capped = np.minimum(self.levels, len(names))
        return [*terms, Term(effects, cells[capped[sources], capped[targets]], _MIXING_PRIOR)]

    def _named_levels(self) -> list[str]:
        """A level of one node is left out: it would be that node's popularity under a new name."""
        shared = int((np.bincount(self.levels) > 1).sum())
        return self.level_names[: min(shared, _MOST_NAMED_LEVELS)]

    def _effect(self, name: str) -> Effect:
        return Effect(self.mechanism, name)

    def _quantity(self, name: str, values: Floats) -> Term:
        assert self.numbers is not None
        spread = float(np.nanstd(self.numbers))
        return single_term(self._effect(name), np.nan_to_num(values), WEAK_PRIOR / spread)


def attribute_covariates(attributes: pl.DataFrame) -> list[Covariate]:
    """The covariates of a history's `node_attributes`, less those that all nodes share."""
    columns = [column for column in attributes.drop("node") if not column.dtype.is_nested()]
    return [
        Covariate.of(ATTRIBUTE + column.name, column) for column in columns if column.n_unique() > 1
    ]


def group_covariate(groups: pl.Series) -> Covariate:
    """The covariate of each node's group, which is null for a node that has none."""
    return Covariate.of(GROUPS, groups.cast(pl.String).alias("group"))
