"""When ties end, as a discrete-time hazard model.

In each *period* of its life, a tie ends with a probability whose log odds are a baseline for that
part of the history, plus effects of its age, of the pair's past, and of its nodes' attributes.
A period is a step where steps are snapshots, and otherwise a short unit of time. A long tie has
too many periods to list, so one is drawn from each doubling of its age and weighs for them all.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.spans import Spans
from nechain.history.times import FOREVER
from nechain.models.relational.covariates import Covariate
from nechain.models.relational.design import BASELINE, Design, Term, single_term
from nechain.models.relational.sequence import EventSequence, contact_lifetime
from nechain.models.relational.statistics import Effect
from nechain.support.arrays import Codes, Flags, Floats, Ints

PERSISTENCE = "persistence"
_PREFIX = "hazard: "
# The ages, in median durations, at which the curve of the hazard may bend.
_AGE_KNOTS = {"young": 0.25, "middling": 2.0, "old": 16.0}
_PERIODS_IN_MEDIAN_TIE = 64
# The baseline is constant over so many ends of ties.
_ENDS_A_BASELINE, _STANDARDISING_ROUNDS = 100, 4


@dataclass(frozen=True)
class Periods:
    """A sample of the ties' periods, in time order."""

    # The length of a period in the sequence's time, or 0 if it is a step.
    length: float
    # The median number of periods that a tie is seen for.
    typical_age: float
    sources: Codes
    targets: Codes
    # Counted from 1: the tie had lasted this long if it ended now.
    ages: Ints
    ended: Flags
    weights: Floats
    # The pair's earlier ties: how many, and their periods in all.
    earlier_ties: Ints
    earlier_periods: Floats
    # The share of all ties that were sampled.
    sampled_share: float
    # The row of the sequence's ties that each period belongs to.
    ties: Ints

    def design(self, covariates: Sequence[Covariate], typical_age: float) -> Design:
        """Each period as a choice between ending and going on, of which only ending has effects."""
        terms = hazard_terms(self.ages, self.earlier_ties, self.earlier_periods, typical_age)
        terms += similarity_terms(covariates, self.sources, self.targets)
        offsets = 2 * np.arange(len(self.ages) + 1)
        terms = [term._replace(values=self.on_ending_rows(term.values)) for term in terms]
        return Design(offsets, self.on_ending_rows(self._baseline()), self.weights, terms)

    def on_ending_rows(self, values: np.ndarray) -> np.ndarray:
        """A value for each period, placed on its row of the design that stands for ending."""
        rows = np.zeros_like(values, shape=(2 * len(values), *values.shape[1:]))
        rows[2 * np.arange(len(values)) + ~self.ended] = values
        return rows

    def _baseline(self) -> Floats:
        """The log odds of ending in each period's part of the history, standardised for age."""
        parts = max(int(self.ended.sum()) // _ENDS_A_BASELINE, 1)
        part = np.minimum((self.ended.cumsum() - self.ended) // _ENDS_A_BASELINE, parts - 1)
        doubling, survived = np.log2(self.ages).astype(np.int64), self.weights * ~self.ended

        def odds(groups: Ints, exposure: Floats) -> Floats:
            ends, survivals = np.bincount(groups, self.ended), np.bincount(groups, exposure)
            crude = (ends.sum() + 0.5) / (survivals.sum() + 0.5)
            return np.asarray((ends + 0.5) / (survivals + 0.5 / crude))[groups]

        by_part = odds(np.zeros_like(part), survived)
        for _ in range(_STANDARDISING_ROUNDS):
            by_part = odds(part, survived * odds(doubling, survived * by_part))
        return np.log(by_part)


def hazard_terms(
    ages: Ints, earlier_ties: Ints, earlier_periods: Floats, typical_age: float
) -> list[Term]:
    """The terms of a tie's age and of its pair's past. They add to the baseline's log odds."""
    curve = [np.log1p((ages - 1) / (knot * typical_age)) for knot in _AGE_KNOTS.values()]
    mean_duration = earlier_periods / np.maximum(earlier_ties, 1) / typical_age
    past = {"earlier ties": earlier_ties, "mean duration of earlier ties": mean_duration}
    return [
        single_term(Effect(BASELINE, f"{_PREFIX}intercept"), np.ones(len(ages))),
        Term(
            [Effect(PERSISTENCE, f"{_PREFIX}age past {name}") for name in _AGE_KNOTS],
            np.column_stack(curve).astype(np.float32),
        ),
        Term(
            [Effect("repetition", _PREFIX + name) for name in past],
            np.log1p(np.column_stack(list(past.values()))).astype(np.float32),
        ),
    ]


def similarity_terms(covariates: Sequence[Covariate], sources: Codes, targets: Codes) -> list[Term]:
    """The terms of the hazard that come from the attributes and groups of a tie's nodes."""
    return [
        term
        for covariate in covariates
        for term in covariate.similarity_terms(sources, targets, _PREFIX)
    ]


def sample_periods(history: History, sequence: EventSequence, most_ties: int, seed: int) -> Periods:
    """The periods of a uniform sample of the ties."""
    rng, ties, ended = np.random.default_rng(seed), sequence.ties, ~sequence.censored
    length = _period_length(history, sequence)
    clock = sequence.step_times / length if length else np.arange(len(sequence.step_times))
    # A tie whose node leaves may or may not have ended in that last period, which is left out.
    started, last = clock[ties.start], clock[ties.end - sequence.censored]
    periods = np.where(ended, np.ceil(last - started - 1e-6), np.floor(last - started + 1e-6))
    periods = np.maximum(periods, ended).astype(np.int64)
    earlier_ties, earlier_periods = _earlier_ties(ties.oriented(history.directed), periods)

    kept = rng.permutation(len(periods))[:most_ties]
    survived = (periods - ended)[kept]
    doublings = np.ceil(np.log2(survived + 1)).astype(np.int64)
    owner = np.repeat(np.arange(len(kept)), doublings)
    first_age = 1 << (np.arange(len(owner)) - (doublings.cumsum() - doublings)[owner])
    widths = np.minimum(first_age, survived[owner] + 1 - first_age)
    ending = np.flatnonzero(ended[kept])
    ages = np.append(first_age + rng.integers(widths), periods[kept[ending]])
    owner = np.append(owner, ending)
    order = np.lexsort((owner, started[kept[owner]] + ages))
    tie = kept[owner[order]]
    return Periods(
        length,
        max(float(np.median(periods)), 1.0),
        ties.source[tie],
        ties.target[tie],
        ages[order],
        order >= len(widths),
        np.append(widths, np.ones(len(ending)))[order],
        earlier_ties[tie],
        earlier_periods[tie],
        len(kept) / len(periods),
        tie,
    )


def _period_length(history: History, sequence: EventSequence) -> float:
    """A whole number of the least gaps between steps, or 0 where steps are observations."""
    times, ties = sequence.step_times, sequence.ties.take(~sequence.censored)
    is_sampled = history.has_contacts and contact_lifetime(history) != FOREVER
    is_panel = history.kind == "snapshots" or len(ties.end) >= 2 * len(np.unique(ties.end))
    if not len(ties.end) or (is_panel and not is_sampled):
        return 0.0
    durations = times[ties.end] - times[ties.start]
    least = float(durations.min() if is_sampled else np.diff(times).min())
    return least * max(float(np.median(durations)) // (_PERIODS_IN_MEDIAN_TIE * least), 1.0)


def _earlier_ties(ties: Spans, periods: Ints) -> tuple[Ints, Floats]:
    """For each tie, the number and the periods of its pair's ties that had ended by its start."""
    frame = pl.DataFrame([*ties[:4], periods], [*Spans._fields[:4], "periods"]).with_row_index()
    pair = ["source", "target"]
    past = frame.sort("end").select(
        *pair,
        "end",
        count=pl.col("periods").cum_count().over(pair),
        total=pl.col("periods").cum_sum().over(pair),
    )
    found = frame.sort("start").join_asof(
        past, left_on="start", right_on="end", by=pair, check_sortedness=False
    )
    found = found.sort("index").fill_null(0)
    return found["count"].to_numpy().astype(np.int64), found["total"].to_numpy().astype(np.float64)
