"""The two choices behind an interaction, its source and then its target, as designs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Literal

import numpy as np
import polars as pl
from numpy.typing import ArrayLike

from nechain.history.history import History
from nechain.history.times import to_series
from nechain.models.relational.covariates import Covariate
from nechain.models.relational.design import WEAK_PRIOR, Design, Term, single_term
from nechain.models.relational.risk_sets import RiskSets, Sampling, tabulate
from nechain.models.relational.sequence import EventSequence
from nechain.models.relational.statistics import (
    HAS_MET,
    Effect,
    Row,
    source_effects,
    target_effects,
)
from nechain.support.arrays import Codes, Floats, Ints
from nechain.support.errors import InputError

type End = Literal["source", "target"]
# A user's statistic: from a frame of time, source and target to a number for each row.
type Statistic = Callable[[pl.DataFrame], ArrayLike]

ENDS: tuple[End, ...] = ("source", "target")


@dataclass(frozen=True)
class Choices:
    """The risk sets of one end of some interactions."""

    end: End
    sequence: EventSequence
    risk_sets: RiskSets
    # The place in a row of statistics, and the effect, of each column.
    effects: dict[int, Effect]

    @classmethod
    def of(
        cls,
        end: End,
        sequence: EventSequence,
        scales: Floats,
        positions: Ints,
        sampling: Sampling,
        seed: int,
    ) -> Choices:
        """Replay a sequence, and tabulate the choices at some of its positions."""
        effects = (target_effects if end == "target" else source_effects)(sequence.structure)
        effects = dict(sorted(effects.items(), key=lambda item: item[1].mechanism))
        risk_sets = tabulate(
            sequence, scales, positions, list(effects), sampling, seed, of_targets=end == "target"
        )
        return cls(end, sequence, risk_sets, effects)

    def statistic(self, place: int) -> Row:
        """One running statistic on every row."""
        return self.risk_sets.values[:, list(self.effects).index(place)]

    def sources(self) -> Codes:
        """The source of each row's interaction."""
        return self._by_row("source")

    def design(self, covariates: Sequence[Covariate], extra_terms: Sequence[Term] = ()) -> Design:
        """The design with every running statistic, some covariates, and any other terms."""
        risk_sets, terms, first = self.risk_sets, list(extra_terms), 0
        for _, group in groupby(self.effects.values(), lambda effect: effect.mechanism):
            effects = list(group)
            terms.append(Term(effects, risk_sets.values[:, first : first + len(effects)]))
            first += len(effects)
        if self.end == "source":
            for covariate in covariates:
                terms += covariate.end_terms("source", risk_sets.nodes)
        elif covariates:
            sources, is_first = self.sources(), self.statistic(HAS_MET) == 0
            directed = self.sequence.structure.directed
            for covariate in covariates:
                terms += covariate.pair_terms(sources, risk_sets.nodes, is_first, directed)
        weights = np.ones(len(risk_sets.positions))
        return Design(risk_sets.offsets, risk_sets.log_weights, weights, terms)

    def user_terms(self, history: History, statistics: Mapping[str, Statistic]) -> list[Term]:
        """A term for each of a user's statistics, which bear on the choice of a target."""
        if self.end == "source" or not statistics or not len(self.risk_sets.nodes):
            return []
        steps = np.searchsorted(self.sequence.step_times, self._by_row("time"))
        pairs = pl.DataFrame(
            {
                "time": to_series(self.sequence.history_times[steps], history.zoned),
                "source": history.labels.gather(self.sources()),
                "target": history.labels.gather(self.risk_sets.nodes),
            }
        )
        return [_user_term(name, statistic, pairs) for name, statistic in statistics.items()]

    def _by_row(self, field: str) -> np.ndarray:
        by_choice = self.sequence.events[field][self.risk_sets.positions]
        return np.repeat(by_choice, np.diff(self.risk_sets.offsets))


def _user_term(name: str, statistic: Statistic, pairs: pl.DataFrame) -> Term:
    values = np.asarray(statistic(pairs))
    is_numeric = values.dtype.kind in "biuf" and values.shape == (len(pairs),)
    if not is_numeric or not np.isfinite(values).all():
        raise InputError(f"the statistic {name!r} must give one finite number for each row")
    # A shift changes no choice, and centred values keep their precision in 32 bits.
    centred = values - values.mean()
    return single_term(Effect(name, name), centred, WEAK_PRIOR / (float(centred.std()) or 1.0))
