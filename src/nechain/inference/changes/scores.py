"""Each event's score under one relational event model that is fitted to all of them.

A score is the gradient of an event's log-likelihood: the statistics of what was chosen, less those
that the model expected. Where one model holds throughout, scores average 0 everywhere. Where a
mechanism is stronger than elsewhere, the scores of its statistics are above 0.
"""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nechain.history.times import is_calendar
from nechain.inference.changes.regrouping import embedding
from nechain.inference.changes.windows import Stream
from nechain.inference.explanation.logit import fit_logit
from nechain.models.relational import statistics as places
from nechain.models.relational.choices import ENDS, End
from nechain.models.relational.covariates import GROUPS, Covariate, attribute_covariates
from nechain.models.relational.design import Design, Term
from nechain.models.relational.dissolution import PERSISTENCE, Periods, hazard_terms, sample_periods
from nechain.models.relational.risk_sets import Sampling, tabulate
from nechain.models.relational.sequence import SCALE_COUNT
from nechain.models.relational.statistics import Effect, Row, source_effects, target_effects
from nechain.support.arrays import Floats, Ints
from nechain.support.parallel import run_all

_SAMPLING = Sampling(20)
_SHORTEST_SCALE, _EMBEDDING_DIMENSIONS = 2.0, 5
_LEAST_ENDS = 30
# A test loses power with each statistic that says what another does, so it takes only these.
_COUNTER = (places.COUNT, places.RECENCY + 1, places.RECENCY + SCALE_COUNT - 1)
_FIRST_PLACES = (places.SENT, places.RECEIVED, places.FORWARD, places.REVERSE)
_PLACES = (
    *(first + place for first in _FIRST_PLACES for place in _COUNTER),
    *(places.LIVE_TIES, places.OWES, places.OWED_LATELY, places.REVERSE_IS_LIVE),
    *(places.COMMON, places.COMMON_LATELY, places.COMMON_NOW),
)


class Runs(NamedTuple):
    """Runs of a stream's interactions, from each of `starts` to the stop at the same place."""

    stream: Stream
    starts: Ints
    stops: Ints


@dataclass(frozen=True)
class Scores:
    """A row for each choice of a source, or of a target, or for each period of a tie's life."""

    # The run that each row falls in, counted through all the histories, and its step.
    runs: Ints
    steps: Ints
    values: Floats
    # Each column's mechanism. A higher score means that it is stronger.
    mechanisms: list[str]
    # Whether they measure one mechanism a second time, in a way that the model's scores cannot.
    is_supplement: bool = False

    def of(self, mechanism: str) -> Scores:
        """The columns of one mechanism."""
        values = self.values[:, np.isin(self.mechanisms, [mechanism])]
        return replace(self, values=values, mechanisms=[mechanism] * values.shape[1])


class _Table(NamedTuple):
    """Some choices, with a step and a number of rows for each."""

    runs: Ints
    steps: Ints
    sizes: Ints
    weights: Floats
    log_weights: Floats
    values: Row


@dataclass(frozen=True)
class _Plan:
    """What is tabulated in every window."""

    warm_up: int
    sampled_share: float
    effects: dict[End, dict[int, Effect]]
    has_groups: bool
    seed: int


def event_scores(
    parts: Sequence[Runs],
    warm_up: int,
    most_events: int,
    seed: int,
    executor: Executor | None,
) -> tuple[list[Scores], float]:
    """The scores of a uniform sample of some histories' events, and the share that it takes.

    Between histories, the strength of groups is a mechanism. Within one, `regrouping` does better.
    """
    has_groups = len(parts) > 1
    share = min(most_events / sum(int((part.stops - part.starts).sum()) for part in parts), 1.0)
    structures = [part.stream.sequence.structure for part in parts]
    effects: dict[End, dict[int, Effect]] = {}
    for end, effects_of in zip(ENDS, (source_effects, target_effects), strict=True):
        known = [effects_of(structure) for structure in structures]
        effects[end] = {at: known[0][at] for at in _PLACES if all(at in each for each in known)}
    attributes = _shared_attributes([part.stream for part in parts])
    jobs = [
        (part.stream, own, start, stop)
        for part, own in zip(parts, attributes, strict=True)
        for start, stop in zip(part.starts, part.stops, strict=True)
    ]
    work = partial(_tabulated, _Plan(warm_up, share, effects, has_groups, seed))
    windows = run_all("Replaying", work, list(enumerate(jobs)), executor)

    mechanisms = [[effect.mechanism for effect in effects[end].values()] for end in ENDS]
    mechanisms[-1] += [covariate.mechanism for covariate in attributes[0]] + [GROUPS] * has_groups
    problems = [
        (_joined(tables), names) for *tables, names in zip(*windows, mechanisms, strict=True)
    ]
    if ends := _tie_ends(parts, warm_up, share, seed):
        problems.append((ends, [PERSISTENCE] * ends.values.shape[1]))
    problems = [(table, names) for table, names in problems if len(table.steps)]
    scores = run_all("Fitting", _scores, problems, executor)
    if len(parts) == 1:
        scores += _concentration(_joined([targets for _, targets in windows]), effects["target"])
    return scores, share


def _concentration(targets: _Table, effects: dict[int, Effect]) -> list[Scores]:
    """The scores of the target's count under a uniform choice.

    One coefficient of the count fits nodes that are equally popular almost as well as nodes that
    are not, so its own score hardly tells them apart. This one does. It depends on which nodes a
    history happens to have, and so cannot compare two.
    """
    if not len(targets.steps):
        return []
    place = places.RECEIVED if places.RECEIVED in effects else places.SENT
    counts = targets._replace(values=targets.values[:, [list(effects).index(place)]])
    scores = _scores_under(counts, counts.log_weights, [effects[place].mechanism])
    return [replace(scores, is_supplement=True)]


def _shared_attributes(streams: Sequence[Stream]) -> list[list[Covariate]]:
    """Each history's covariates for the attributes that all have, and have as the same kind."""
    by_kind = [
        {
            (each.name, each.numbers is None): each
            for each in attribute_covariates(stream.history.node_attributes)
        }
        for stream in streams
    ]
    shared = [key for key in by_kind[0] if all(key in each for each in by_kind)]
    return [[each[key] for key in shared] for each in by_kind]


def _tabulated(
    plan: _Plan, job: tuple[int, tuple[Stream, list[Covariate], int, int]]
) -> list[_Table]:
    """The choices of sources and of targets in one run."""
    run, (stream, attributes, start, stop) = job
    window, rng = stream.window(start, stop, plan.warm_up), np.random.default_rng([plan.seed, run])
    wanted = np.sort(
        rng.permutation(window.positions)[: round(plan.sampled_share * (stop - start))]
    )
    scales = np.geomspace(_SHORTEST_SCALE, plan.warm_up, SCALE_COUNT)
    tables = []
    for end, effects in plan.effects.items():
        seed, of_targets = int(rng.integers(2**62)), end == "target"
        found = tabulate(
            window.sequence, scales, wanted, list(effects), _SAMPLING, seed, of_targets=of_targets
        )
        sizes, columns = np.diff(found.offsets), [found.values]
        if of_targets:
            sources = np.repeat(window.sequence.events["source"][found.positions], sizes)
            pairs = window.codes[sources], window.codes[found.nodes]
            columns += [_likeness(covariate, *pairs) for covariate in attributes]
            if plan.has_groups:
                points = embedding(window.past, len(window.codes), _EMBEDDING_DIMENSIONS, seed)
                columns.append((points[sources] * points[found.nodes]).sum(axis=1))
        positions = stream.positions[start + np.searchsorted(window.positions, found.positions)]
        values = np.column_stack(columns).astype(np.float32)
        runs, weights = np.full(len(sizes), run), np.ones(len(sizes))
        tables.append(
            _Table(runs, stream.steps[positions], sizes, weights, found.log_weights, values)
        )
    return tables


def _likeness(covariate: Covariate, sources: np.ndarray, targets: np.ndarray) -> np.ndarray:
    """Whether two nodes have the same level, or minus the difference in their numbers."""
    first, *others = covariate.similarity_terms(sources, targets)
    if covariate.numbers is None:
        return first.values
    return -(others[0] if covariate.is_discrete else first).values


def _tie_ends(parts: Sequence[Runs], warm_up: int, share: float, seed: int) -> _Table | None:
    """The periods of ties within the runs, up to the age that a warm-up lets every run see."""
    streams = [part.stream for part in parts]
    if not all(s.sequence.structure.lasting and not s.sequence.censored.all() for s in streams):
        return None
    samples = [_timed_periods(stream, share, seed) for stream in streams]
    units = _period_units(streams, [periods for periods, _ in samples])
    oldest = min(
        unit * _in_periods(part.stream, periods)[part.stream.steps[part.stream.positions[warm_up]]]
        for part, (periods, _), unit in zip(parts, samples, units, strict=True)
    )
    typical_age = min(p.typical_age * unit for (p, _), unit in zip(samples, units, strict=True))
    tables, first_run = [], 0
    for part, (periods, steps), unit in zip(parts, samples, units, strict=True):
        stream = part.stream
        starts, stops = (stream.steps[stream.positions[at]] for at in (part.starts, part.stops - 1))
        runs = np.searchsorted(starts, steps, "right") - 1
        is_kept = (runs >= 0) & (steps <= stops[runs]) & stream.is_observed[steps]
        is_kept &= periods.ages * unit <= oldest
        no_past = np.zeros(len(steps), np.int64)
        terms = hazard_terms(periods.ages, no_past, np.zeros(len(steps)), typical_age / unit)
        values = np.hstack([term.values for term in terms if term.mechanism != "repetition"])
        rows = periods.on_ending_rows(-values)[np.repeat(is_kept, 2)]
        weights = np.where(periods.ended, 1.0, periods.weights * unit)[is_kept]
        sizes, log_weights = np.full(len(weights), 2), np.zeros(len(rows))
        runs = first_run + runs[is_kept]
        tables.append(_Table(runs, steps[is_kept], sizes, weights, log_weights, rows))
        first_run += len(starts)
    ends = _joined(tables)
    return ends if np.count_nonzero(ends.values[::2, 0]) >= _LEAST_ENDS else None


def _timed_periods(stream: Stream, share: float, seed: int) -> tuple[Periods, Ints]:
    """A sample of the ties' periods, and the step with which each ends."""
    sequence, ties = stream.sequence, stream.sequence.ties
    periods = sample_periods(stream.history, sequence, max(round(share * len(ties.start)), 1), seed)
    clock = _in_periods(stream, periods)
    steps = np.searchsorted(clock, clock[ties.start[periods.ties]] + periods.ages - 1e-6)
    return periods, np.minimum(steps, len(clock) - 1)


def _in_periods(stream: Stream, periods: Periods) -> Floats:
    """The time of each step, in periods."""
    times = stream.sequence.step_times
    return times / periods.length if periods.length else np.arange(len(times), dtype=np.float64)


def _period_units(streams: Sequence[Stream], samples: Sequence[Periods]) -> Floats:
    """Each history's period, in the shortest of them.

    Steps are compared with steps, and seconds with seconds. Other times may be in any unit, so
    there the mean durations are taken to be equal.
    """
    lengths = np.array([periods.length for periods in samples])
    is_dated = all(is_calendar(stream.sequence.history_times) for stream in streams)
    if not (is_dated and lengths.all()):
        pairs = zip(streams, lengths, strict=True)
        if all(stream.history.has_contacts or not length for stream, length in pairs):
            return np.ones(len(lengths))
        lengths = np.array([max(int(each.ended.sum()), 1) / each.weights.sum() for each in samples])
    units: Floats = lengths / lengths.min()
    return units


def _joined(tables: Sequence[_Table]) -> _Table:
    return _Table(*map(np.concatenate, zip(*tables, strict=True)))


def _scores(problem: tuple[_Table, list[str]]) -> Scores:
    table, mechanisms = problem
    effects = [Effect(mechanism, str(column)) for column, mechanism in enumerate(mechanisms)]
    offsets = np.append(0, table.sizes.cumsum())
    design = Design(offsets, table.log_weights, table.weights, [Term(effects, table.values)])
    return _scores_under(table, design.linear_predictor(fit_logit(design).coefficients), mechanisms)


def _scores_under(table: _Table, log_odds: Floats, mechanisms: list[str]) -> Scores:
    firsts = table.sizes.cumsum() - table.sizes
    odds = np.exp(log_odds - np.repeat(np.maximum.reduceat(log_odds, firsts), table.sizes))
    totals = np.add.reduceat(odds[:, None] * table.values, firsts)
    expected = totals / np.add.reduceat(odds, firsts)[:, None]
    values = (table.values[firsts] - expected) * table.weights[:, None]
    order = np.lexsort((table.steps, table.runs))
    return Scores(table.runs[order], table.steps[order], values[order], mechanisms)
