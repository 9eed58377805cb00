"""Ranking schedules: constant, smooth in the size, or free at each size.

All three interpolate between probabilities at some sizes, the knots. A step that cannot be taken
shows as `same`, so they are fitted by expectation-maximisation (EM). Each also has a variant, such
as "smooth+edges", whose edge steps depend on the number of edges: see `edge_schedules`.
"""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nechain.inference.fitting.candidates import (
    UNIDENTIFIED,
    UNOBSERVED,
    Candidate,
    Estimated,
    naming_bits,
    parameter_bits,
    proportion,
    ranked,
)
from nechain.inference.fitting.choice_laws import as_family, fit_directly
from nechain.inference.fitting.edge_schedules import EDGES_SUFFIX, EdgeSteps
from nechain.inference.fitting.interpolation import MOST_LEVELS, LinearBasis
from nechain.inference.fitting.likelihood import Search, frame
from nechain.inference.fitting.problem import Problem, Rankings
from nechain.inference.fitting.size_limits import SizeLimits
from nechain.inference.fitting.specification import STANDARD, unknown_law
from nechain.models.chain import laws
from nechain.models.chain.schedule import STEP_NAMES, Schedule
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE, SAME
from nechain.support.arrays import Flags, Floats, Ints

_NAMES = ("constant", "smooth", "per_size")
_ALL_NAMES = (*_NAMES, *(name + EDGES_SUFFIX for name in _NAMES))
_KINDS = len(STEP_NAMES)
_KNOT_COUNTS = (2, 3, 5, 9, 17, 33)
_FEWEST_SMOOTH_SIZES = 5
_MOST_ROUNDS, _SETTLED = 300, 1e-6
# A step that occurs, but was never seen at some size, counts as seen so many times there.
_UNSEEN_COUNT = 0.5
# Each sum of these probabilities is different, so a `same` step's cost tells which steps were
# barred.
_REVEALING = Schedule([0.2], 0.1, add_edge=0.2, remove_edge=0.4, unbounded=True, may_empty=True)


class _Cells(NamedTuple):
    """Transitions that are alike: their size, and the kinds of step that would have given them."""

    sizes: Ints
    outcomes: Ints  # a bit for each kind
    counts: Floats

    @classmethod
    def of(cls, sizes: Ints, outcomes: Ints, counts: Floats | None = None) -> _Cells:
        keys, cell = np.unique(sizes << _KINDS | outcomes, return_inverse=True)
        return cls(keys >> _KINDS, keys % (1 << _KINDS), np.bincount(cell, counts).astype(float))

    @property
    def allows(self) -> Flags:
        allows: Flags = self.outcomes[:, None] >> np.arange(_KINDS) & 1 > 0
        return allows


def rank_schedules(problem: Problem, limits: SizeLimits, loops: float) -> Search[Rankings]:
    """The schedules. Whether an edge can be added depends on the probability of `loops`."""
    observations, options = problem.observations, problem.spec.of("schedule")
    names = {option for option in options if isinstance(option, str)}
    for name in names - {*_ALL_NAMES, STANDARD}:
        raise unknown_law("schedule", name, _ALL_NAMES)
    counted = problem.counted & (observations.sizes > 0)
    transitions, new_edge = np.flatnonzero(counted), laws.NewEdge(loops=loops)
    candidates = []
    if names:
        cells = _Cells.of(
            observations.sizes[transitions], _outcomes(problem, counted, limits, new_edge)
        )
        fitter = _Fitter(cells, limits, float(problem.spec.priors.get("schedule", 0.0)))
        names = set(_ALL_NAMES) if STANDARD in names else names
        by_size = fitter.candidates({name.removesuffix(EDGES_SUFFIX) for name in names})
        bases = [each for each in by_size if each.name + EDGES_SUFFIX in names]
        if STANDARD in options:
            bases = [each for each in bases if each is by_size[0] or each.name == "constant"]
        if bases and (edge_steps := EdgeSteps.of(observations, counted, has_loops=loops > 0)):
            for base in bases:
                candidates += edge_steps.candidates(fitter.estimated(base), *fitter.knots_of(base))
        # Where the number of edges has no effect, a variant is its schedule by size.
        varied = {each.name.removesuffix(EDGES_SUFFIX) for each in candidates}
        plain = [each for each in by_size if each.name in names or each.name not in varied]
        candidates += [*map(fitter.estimated, plain[:1]), *plain[1:]]

    def cost(schedule: Any) -> Floats:
        chain = frame(observations, schedule=schedule, new_edge=new_edge)
        return observations.step_bits(chain, counted)[transitions]

    for place, option in enumerate(each for each in options if not isinstance(each, str)):
        family = as_family(option, place)
        candidates.append(
            (yield from fit_directly("schedule", family, cost, transitions, problem.spec))
        )
    return {"schedule": ranked(candidates)}


def _outcomes(problem: Problem, counted: Flags, limits: SizeLimits, new_edge: laws.NewEdge) -> Ints:
    observations = problem.observations
    kind, sizes = observations.kind[counted].astype(np.int64), observations.sizes[counted]
    barred = ((sizes == 1) & (not limits.may_empty)) << REMOVE_NODE
    barred |= ((sizes == limits.largest) & limits.has_ceiling) << ADD_NODE
    if (kind >= ADD_EDGE).any() and (kind == SAME).any():
        chain = frame(observations, schedule=_REVEALING, new_edge=new_edge)
        probabilities = np.exp2(
            -observations.bits(chain, counted & (observations.kind == SAME))[counted]
        )
        edge_probability = _REVEALING.entries[0, ADD_EDGE]
        edge_bars = np.rint((probabilities - _REVEALING.same[0]) / edge_probability).astype(
            np.int64
        )
        barred |= edge_bars << ADD_EDGE
    outcomes: Ints = 1 << kind | np.where(kind == SAME, barred, 0)
    return outcomes


class _Fitter:
    """`prior` pseudocounts of each kind that occurs are added at every knot."""

    def __init__(self, cells: _Cells, limits: SizeLimits, prior: float) -> None:
        self._cells, self._limits, self._prior = cells, limits, prior
        self._solutions: dict[Candidate, tuple[Ints, Floats, Floats, Flags]] = {}
        outcomes = cells.outcomes
        self._occurs = np.array([(outcomes == 1 << kind).any() for kind in range(_KINDS)])
        self._occurs[SAME] = (outcomes >> SAME & 1).any() or not len(outcomes)
        self._pooled = self._occurs / self._occurs.sum()
        self._pooled = self._entries(np.array([1]), cells)[0]

    def candidates(self, names: set[str]) -> list[Candidate]:
        sizes, found = self._cells.sizes, []
        least, most = int(sizes.min(initial=self._limits.largest)), int(sizes.max(initial=1))
        if "constant" in names or not len(sizes):
            found.append(self._fit("constant", "the same at every size", np.array([1])))
        # Over so few sizes a line saves no parameter.
        is_needless = "per_size" in names and (most < _FEWEST_SMOOTH_SIZES or least == most)
        if "smooth" in names and len(sizes) and not is_needless:
            smooth: list[Candidate] = []
            for count in _KNOT_COUNTS:
                if smooth and (2 * count > most - least or len(smooth) - _best_place(smooth) > 2):
                    break
                knots = np.unique(np.linspace(least, most, count).round().astype(np.int64))
                smooth.append(self._fit("smooth", f"smooth in the size, {len(knots)} knots", knots))
            found.append(ranked(smooth)[0])
        if "per_size" in names and len(sizes):
            found.append(self._fit("per_size", "free at each size", None))
        return ranked(found)

    def estimated(self, candidate: Candidate) -> Candidate:
        """A candidate with its estimates, which only the leaders need."""
        return replace(candidate, estimates=tuple(self._estimates(*self._solutions[candidate])))

    def knots_of(self, candidate: Candidate) -> tuple[Ints, Floats]:
        """A candidate's knots, and the number of steps that bear on each."""
        knots, _, visits, _ = self._solutions[candidate]
        return knots, visits

    def _fit(self, name: str, words: str, knots: Ints | None) -> Candidate:
        cells, limits = self._cells, self._limits
        if knots is None:
            knots = np.arange(1, limits.largest + 1)
            leaves = np.isin(cells.outcomes, [1 << ADD_NODE, 1 << REMOVE_NODE])
            is_left = np.isin(knots, cells.sizes[leaves]) | (not leaves.any())
            entries = self._entries(knots, cells, ~is_left)
        else:
            width = int(np.ptp(knots)) // MOST_LEVELS + 1 if len(knots) > 1 else 1 << 30
            entries = self._entries(
                knots, _Cells.of(cells.sizes // width * width + width // 2, *cells[1:])
            )
            is_left = np.ones(len(knots), np.bool_)
        visits = LinearBasis.of(knots, cells.sizes).summed(cells.counts[:, None])[:, 0]
        entries = np.maximum(entries, _unseen_probability(self._pooled, visits[:, None]))
        entries /= entries.sum(axis=1, keepdims=True)
        schedule, allows = self._schedule(knots, entries), cells.allows
        # The schedule has already turned its barred node steps into `same`.
        allows[allows[:, SAME], ADD_NODE : REMOVE_NODE + 1] = False
        probabilities = (schedule.table.take(cells.sizes - 1, 0, mode="clip") * allows).sum(axis=1)
        free = np.full(len(knots), self._occurs.sum() - 1) * (visits > 0)
        candidate = Candidate(
            name,
            words,
            schedule,
            float(-(cells.counts * np.log2(probabilities)).sum()),
            naming_bits(name) + float((free * parameter_bits(visits)).sum()),
            int(free.sum()),
        )
        self._solutions[candidate] = knots, entries, visits, is_left
        return candidate

    def _entries(self, knots: Ints, cells: _Cells, is_unobserved: Flags | bool = False) -> Floats:
        """The probabilities at the knots. A knot with nothing to go by gets the pooled ones."""
        basis, allows = LinearBasis.of(knots, cells.sizes), cells.allows
        leaning = np.where(np.broadcast_to(is_unobserved, len(knots)), 1.0, 0.0)
        has_data = basis.summed(cells.counts[:, None]) > 0
        # A trace of the pooled schedule keeps a rare step possible between distant knots.
        trace = 1e-6 if basis.along.any() else 0.0
        pseudocounts = np.maximum(leaning[:, None], np.where(has_data, trace, 1.0)) * self._pooled
        pseudocounts += self._prior * self._occurs
        entries = np.tile(self._pooled, (len(knots), 1))
        for _ in range(_MOST_ROUNDS):
            probabilities = (basis.at(entries) * allows).sum(axis=1)
            steps = (
                entries * basis.summed(allows * (cells.counts / probabilities)[:, None])
                + pseudocounts
            )
            previous, entries = entries, steps / steps.sum(axis=1, keepdims=True)
            if abs(entries - previous).max() < _SETTLED:
                break
        return entries

    def _schedule(self, knots: Ints, entries: Floats) -> Schedule:
        limits, largest = self._limits, self._limits.largest
        ends = [1, 2, largest - 1, largest] if limits.has_ceiling else [1, 2]
        top = largest if limits.has_ceiling else max(int(knots[-1]), 2)
        sizes = np.unique(np.concatenate([knots, ends]).clip(1, top))
        rows = LinearBasis.of(knots, sizes).at(entries).clip(0, 1)
        rows[0, REMOVE_NODE] *= limits.may_empty
        if limits.is_bounded:
            rows[-1, ADD_NODE] = 0.0
        elif limits.has_ceiling:
            visits = self._cells.counts[self._cells.sizes == largest].sum()
            add = _unseen_probability(rows[-1, ADD_NODE], visits)
            # Adding less often than removing makes the sizes past the ceiling a geometric tail.
            rows[-1, ADD_NODE] = min(add, rows[-1, REMOVE_NODE] / 2 or add)
        return Schedule(
            rows[:, ADD_NODE],
            rows[:, REMOVE_NODE],
            add_edge=rows[:, ADD_EDGE],
            remove_edge=rows[:, REMOVE_EDGE],
            sizes=sizes,
            unbounded=not limits.is_bounded,
            may_empty=limits.may_empty,
        )

    def _estimates(
        self, knots: Ints, entries: Floats, visits: Floats, is_left: Flags
    ) -> list[Estimated]:
        limits, estimates = self._limits, []
        trials = {
            kind: self._trials(knots, entries, visits, kind)
            for kind in range(1, _KINDS)
            if self._occurs[kind]
        }
        for knot, size in enumerate(knots.tolist()):
            for kind, counts in trials.items():
                name = STEP_NAMES[kind] + (f"[{size}]" if len(knots) > 1 else "")
                is_barred = (kind == REMOVE_NODE and size == 1 and not limits.may_empty) or (
                    kind == ADD_NODE and size == limits.largest and limits.has_ceiling
                )
                if is_barred and len(knots) == limits.largest > 1:
                    continue
                if is_barred and len(knots) > 1:
                    # The chain differs here. The estimate only fixes the line to the next knot.
                    name = f"{STEP_NAMES[kind]}_line[{size}]"
                if not visits[knot] or not (is_left[knot] or kind >= ADD_EDGE):
                    estimates.append(Estimated(name, note=UNOBSERVED))
                elif counts[knot] < 1 - 1e-6:
                    estimates.append(Estimated(name, note=UNIDENTIFIED))
                else:
                    estimates.append(proportion(name, float(entries[knot, kind]), counts[knot]))
        return estimates

    def _trials(self, knots: Ints, entries: Floats, visits: Floats, kind: int) -> Floats:
        """At each knot, the number of plain trials that would tell as much about one kind."""
        cells, probability = self._cells, entries[:, kind]
        taken = cells.outcomes == 1 << kind
        basis = LinearBasis.of(knots, cells.sizes[taken])
        information = cells.counts[taken] / basis.at(entries)[:, kind] ** 2
        if not basis.along.any():
            trials = probability * basis.summed(information[:, None])[:, 0]
            return np.where(trials > 0, trials, visits)
        shares = basis.at(np.eye(len(knots)))
        matrix = shares.T * information @ shares + 1e-9 * np.eye(len(knots))
        return np.where(
            probability * visits < 1, visits / 2, probability / np.linalg.inv(matrix).diagonal()
        )


def _unseen_probability(usual: Any, visits: Any) -> Any:
    """The probability of a step that was never taken in so many visits, against its usual one."""
    return _UNSEEN_COUNT * usual / (1.0 + visits * usual)


def _best_place(candidates: list[Candidate]) -> int:
    return int(np.argmin([candidate.length for candidate in candidates]))
