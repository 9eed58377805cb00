"""What a relational event model is fitted to and judged on: a history's choices, tabulated once."""

from collections.abc import Mapping, Sequence
from concurrent.futures import Executor
from functools import partial

import numpy as np

from nechain.history.history import History
from nechain.inference.explanation.attribution import Submodel
from nechain.models.relational.choices import ENDS, Choices, End, Statistic
from nechain.models.relational.covariates import Covariate
from nechain.models.relational.design import Design
from nechain.models.relational.dissolution import sample_periods
from nechain.models.relational.risk_sets import Sampling
from nechain.models.relational.sequence import EventSequence
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError
from nechain.support.parallel import run_all
from nechain.support.wording import counted

RISK_SET_SIZE = 32
LEAST_EVENTS = 30
_HELD_OUT_SHARE = 0.3
# Every event updates the statistics, but only a uniform sample of so many has its choices listed.
_MOST_FITTED, _MOST_FOR_BITS, _MOST_TIES = 20_000, 3000, 40_000
_REFITTED_CHOICES, _REFITTED_PERIODS = 3000, 50_000
# Bits need a larger sample of each risk set than estimates do.
_LARGER_FOR_BITS = 3


class RelationalObservations:
    """The choices of sources and of targets, and the periods of ties if any are seen to end."""

    def __init__(
        self,
        history: History,
        sequence: EventSequence,
        statistics: Mapping[str, Statistic],
        risk_set_size: int,
        seed: int,
        executor: Executor | None,
    ) -> None:
        self.statistics, self.scales = statistics, sequence.time_scales()
        interactions = sequence.interactions()
        positions = choosable(sequence)
        later = positions[len(positions) - round(_HELD_OUT_SHARE * len(positions)) :]
        self._event_count, self._first_later = len(positions), later[0]
        self.earlier_count = int(np.searchsorted(interactions, later[0]))

        fitted = sampled(positions, _MOST_FITTED, seed)
        for_bits = sampled(later, _MOST_FOR_BITS, seed)
        self._later_counts = (int((fitted >= later[0]).sum()), len(for_bits))
        plans = [(fitted, Sampling(risk_set_size)), (for_bits, sampling_for_bits(risk_set_size))]
        work = partial(_choices, sequence, self.scales, seed)
        jobs = [(end, *plan) for plan in plans for end in ENDS]
        tabulated = run_all("Listing risk sets", work, jobs, executor)
        self._user_terms = [choices.user_terms(history, statistics) for choices in tabulated]
        self.choices, self._choices_for_bits = tabulated[: len(ENDS)], tabulated[len(ENDS) :]
        has_ends = sequence.structure.lasting and not sequence.censored.all()
        self.periods = sample_periods(history, sequence, _MOST_TIES, seed) if has_ends else None

    def designs(self, covariates: Sequence[Covariate]) -> list[Design]:
        """The designs of all the events: sources, targets and perhaps the ends of ties."""
        pairs = zip(self.choices, self._user_terms, strict=False)
        designs = [choices.design(covariates, terms) for choices, terms in pairs]
        if self.periods:
            designs.append(self.periods.design(covariates, self.periods.typical_age))
        return designs

    def submodels(self, covariates: Sequence[Covariate]) -> list[Submodel]:
        """The same designs, split into their earlier and their later choices."""
        designs, submodels = self.designs(covariates), []
        later_scale, bits_scale = (1 / max(count, 1) for count in self._later_counts)
        for end, choices in enumerate(self.choices):
            split = int(np.searchsorted(choices.risk_sets.positions, self._first_later))
            terms = self._user_terms[len(ENDS) + end]
            for_bits = self._choices_for_bits[end].design(covariates, terms)
            earlier, later = _halves(designs[end], split)
            submodels.append(
                Submodel(earlier, later, for_bits, later_scale, bits_scale, _REFITTED_CHOICES)
            )
        if self.periods:
            ends = np.flatnonzero(self.periods.ended)
            later_ends = max(round(_HELD_OUT_SHARE * len(ends)), 1)
            earlier, later = _halves(designs[-1], int(ends[-later_ends]))
            scale = len(ends) / self.periods.sampled_share / self._event_count / later_ends
            submodels.append(Submodel(earlier, later, later, scale, scale, _REFITTED_PERIODS))
        return submodels


def choosable(sequence: EventSequence) -> Ints:
    """The positions of the interactions after the first step, before which no node is known."""
    positions = sequence.interactions()
    positions = positions[sequence.events["time"][positions] > 0]
    if len(positions) < LEAST_EVENTS:
        event = "new tie" if sequence.structure.lasting else "contact"
        raise InputError(
            f"the history has {counted(len(positions), event)} after its first step, and a model "
            f"of its events takes at least {LEAST_EVENTS}"
        )
    return np.asarray(positions)


def sampled(positions: Ints, most: int, seed: int) -> Ints:
    """A uniform sample of at most so many positions, in order."""
    return np.sort(np.random.default_rng(seed).permutation(positions)[:most])


def sampling_for_bits(risk_set_size: int = RISK_SET_SIZE) -> Sampling:
    """How risk sets are listed where bits are measured."""
    return Sampling(_LARGER_FOR_BITS * risk_set_size, for_bits=True)


def _choices(
    sequence: EventSequence, scales: Floats, seed: int, job: tuple[End, Ints, Sampling]
) -> Choices:
    end, positions, sampling = job
    return Choices.of(end, sequence, scales, positions, sampling, seed)


def _halves(design: Design, split: int) -> tuple[Design, Design]:
    return design.between(0, split), design.between(split, len(design))
