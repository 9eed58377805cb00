"""The design matrix of a conditional logit model, assembled from terms."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from nechain.models.relational.statistics import Effect, Row
from nechain.support.arrays import Codes, Floats, Ints

type Coefficients = Mapping[Effect, float]

# The terms that every model has.
BASELINE = "baseline"
# A normal prior this wide only keeps an estimate finite where the data are separable.
WEAK_PRIOR = 4.0


class Term(NamedTuple):
    """Some effects of one mechanism, and the standard deviation of their normal prior.

    `values` has a column for each effect. For indicators of a category, it has one dimension
    instead, and holds the number of the effect that each row has, or -1 for none.
    """

    effects: Sequence[Effect]
    values: Row | Codes
    prior_sd: float = WEAK_PRIOR
    # For an interaction with another mechanism: that one, without which the term is left out.
    requires: str = BASELINE

    @property
    def mechanism(self) -> str:
        """The mechanism of all its effects."""
        return self.effects[0].mechanism

    def linear_predictor(self, coefficients: Coefficients) -> Floats:
        """What the term adds to each row's log odds. An effect with no coefficient adds 0."""
        known = np.array([coefficients.get(effect, 0.0) for effect in self.effects])
        if self.values.ndim == 1:
            return np.append(known, 0.0)[self.values.astype(np.intp)]
        return (self.values @ known.astype(np.float32)).astype(np.float64)


def single_term(effect: Effect, values: np.ndarray, prior_sd: float = WEAK_PRIOR) -> Term:
    """A term with one numeric effect."""
    return Term([effect], values.astype(np.float32)[:, None], prior_sd)


@dataclass(frozen=True)
class Design:
    """Choices in time order. Choice i has the rows ``offsets[i]:offsets[i + 1]``.

    The first row is the one chosen. Row r has a probability proportional to
    exp(log_weights[r] + the sum of its effects), and choice i counts `weights[i]` times.
    """

    offsets: Ints
    log_weights: Floats
    weights: Floats
    terms: Sequence[Term]

    def __len__(self) -> int:
        return len(self.weights)

    @property
    def mechanisms(self) -> set[str]:
        """The mechanisms that have a term."""
        return {term.mechanism for term in self.terms} - {BASELINE}

    def restricted(self, mechanisms: Collection[str]) -> Design:
        """The same choices with the terms of only some mechanisms."""
        allowed = {BASELINE, *mechanisms}
        kept = [term for term in self.terms if {term.mechanism, term.requires} <= allowed]
        return replace(self, terms=kept)

    def between(self, start: int, stop: int) -> Design:
        """A run of the choices, which shares this design's arrays."""
        offsets = self.offsets[start : stop + 1]
        return self._with_rows(offsets - offsets[0], slice(*offsets[[0, -1]]), slice(start, stop))

    def sample(self, most: int, seed: int) -> tuple[Design, Ints]:
        """A uniform sample of at most so many choices, and the numbers of its rows."""
        choices = np.sort(np.random.default_rng(seed).permutation(len(self))[:most])
        sizes = np.diff(self.offsets)[choices]
        offsets = np.append(0, sizes.cumsum())
        rows = np.arange(offsets[-1]) + np.repeat(self.offsets[choices] - offsets[:-1], sizes)
        return self._with_rows(offsets, rows, choices), rows

    def linear_predictor(self, coefficients: Coefficients) -> Floats:
        """Each row's log odds."""
        parts = (term.linear_predictor(coefficients) for term in self.terms)
        return sum(parts, self.log_weights)

    @cached_property
    def ordered_terms(self) -> list[Term]:
        """The numeric terms and then the categorical ones: the order of the coefficients."""
        return sorted(self.terms, key=lambda term: -term.values.ndim)

    @cached_property
    def effects(self) -> list[Effect]:
        """The effect of each coefficient."""
        return [effect for term in self.ordered_terms for effect in term.effects]

    def _with_rows(self, offsets: Ints, rows: slice | Ints, choices: slice | Ints) -> Design:
        terms = [term._replace(values=term.values[rows]) for term in self.terms]
        return Design(offsets, self.log_weights[rows], self.weights[choices], terms)
