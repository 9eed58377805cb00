"""Fitting a schedule whose edge steps depend on the number of edges.

Given that a step keeps the size, it is `same`, `add_edge` or `remove_edge` with log weights

    theta(size) + g * (0, log(1 - density), log(edges / scale)).

This is a multinomial logit, with theta linear between knots. Its likelihood is concave, and
Newton's method finds the optimum. Node steps keep the probabilities of a schedule by size.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nechain.inference.fitting.candidates import (
    AT_LIMIT,
    INTERVAL_ERRORS,
    Candidate,
    Estimated,
    naming_bits,
    parameter_bits,
    proportion,
    ranked,
)
from nechain.inference.fitting.interpolation import MOST_LEVELS, LinearBasis
from nechain.inference.fitting.observations import Observations
from nechain.inference.fitting.text import shown
from nechain.models.chain.schedule import LARGEST_EDGE_EXPONENT, STEP_NAMES, Schedule
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE, SAME
from nechain.support.arrays import Flags, Floats, Ints

EDGES_SUFFIX = "+edges"

_KINDS = [SAME, ADD_EDGE, REMOVE_EDGE]
_MOST_KNOTS = 33
# A schedule is linear in probabilities, so each gap between knots is tabulated in so many pieces.
_PIECES = 8
# The precision of a weak normal prior on theta, which keeps every step possible at every size.
_RIDGE = 0.02
_MOST_ROUNDS, _LONGEST_STEP, _SETTLED_NATS = 60, 2.0, 1e-3


class _Optimum(NamedTuple):
    knots: Ints
    theta: Floats  # by knot and kind
    exponent: float
    covariance: Floats  # of theta, flattened, and last of the exponent


@dataclass(frozen=True)
class EdgeSteps:
    """The steps that keep the size, in cells of equal size and edges. Columns follow `_KINDS`."""

    sizes: Ints
    counts: Floats
    covariates: Floats
    is_allowed: Flags
    scale: float
    # The size and the kind of each of the other steps.
    node_steps: tuple[Ints, Ints]

    @classmethod
    def of(cls, observations: Observations, counted: Flags, *, has_loops: bool) -> EdgeSteps | None:
        """The cells of the counted steps; None unless edge removal competes with another step."""
        kind = observations.kind
        keeps = counted & np.isin(kind, _KINDS)
        occurs = np.bincount(kind[keeps], minlength=len(STEP_NAMES))[_KINDS] > 0
        if not (occurs[-1] and occurs[:-1].any()):
            return None
        edges = observations.edges[keeps]
        scale, width = float(f"{max(edges.mean(), 1.0):.3g}"), int(edges.max()) + 1
        keys, cell = np.unique(observations.sizes[keeps] * width + edges, return_inverse=True)
        column = np.searchsorted(_KINDS, kind[keeps])
        counts = (
            np.bincount(3 * cell + column, minlength=3 * len(keys)).reshape(-1, 3).astype(float)
        )
        sizes, edges = np.divmod(keys, width)
        places = observations.pair_count(sizes) + sizes * has_loops
        absent = np.maximum(places - edges * (not observations.multigraph), 0)
        can_add = (absent > 0) | (counts[:, 1] > 0)
        ones = np.ones(len(keys))
        bases = np.column_stack([ones, absent.clip(1) / places.clip(1), edges.clip(1) / scale])
        is_allowed = np.column_stack([ones > 0, can_add, edges > 0]) & occurs
        others = counted & ~keeps
        node_steps = observations.sizes[others], kind[others].astype(np.int64)
        return cls(sizes, counts, np.log(bases), is_allowed, scale, node_steps)

    def candidates(self, base: Candidate, knots: Ints, visits: Floats) -> list[Candidate]:
        """The best variant of a schedule by size; none if the exponent is not positive."""
        tried = [np.array([1])] + [knots] * (1 < len(knots) <= _MOST_KNOTS)
        optima = (self._optimum(each) for each in tried)
        found = [self._candidate(base, visits, each) for each in optima if each.exponent > 0]
        return ranked(found)[:1]

    def _probabilities(self, log_weights: Floats, exponent: float) -> Floats:
        logs = np.where(self.is_allowed, log_weights + exponent * self.covariates, -np.inf)
        weights = np.exp(logs - logs.max(axis=1, keepdims=True))
        probabilities: Floats = weights / weights.sum(axis=1, keepdims=True)
        return probabilities

    def _nats(self, probabilities: Floats) -> float:
        taken = self.counts > 0
        return float(-(self.counts[taken] * np.log(probabilities[taken])).sum())

    def _optimum(self, knots: Ints) -> _Optimum:
        width = int(np.ptp(self.sizes)) // MOST_LEVELS + 1
        rounded = self.sizes // width * width + width // 2
        levels, starts, level = np.unique(rounded, return_index=True, return_inverse=True)
        basis = LinearBasis.of(knots, levels).at(np.eye(len(knots)))
        ridge = np.append(np.full(3 * len(knots), _RIDGE), 1e-9)

        def evaluated(point: Floats) -> tuple[float, Floats]:
            found = self._probabilities((basis @ point[:-1].reshape(-1, 3))[level], point[-1])
            return self._nats(found) + float(ridge @ point**2) / 2, found

        point = np.zeros(len(ridge))
        nats, probabilities = evaluated(point)
        for _ in range(_MOST_ROUNDS):
            score, information = self._derivatives(probabilities, basis, starts)
            score, information = score - ridge * point, information + np.diag(ridge)
            step = np.linalg.solve(information, score)
            if point[-1] >= LARGEST_EDGE_EXPONENT and step[-1] > 0:
                step = np.append(np.linalg.solve(information[:-1, :-1], score[:-1]), 0.0)
            if score @ step < _SETTLED_NATS:
                break
            step *= min(1.0, _LONGEST_STEP / abs(step).max())
            step[-1] = min(step[-1], LARGEST_EDGE_EXPONENT - point[-1])
            while (trial := evaluated(point + step))[0] > nats and abs(step).max() > 1e-9:
                step /= 2
            point, (nats, probabilities) = point + step, trial
        exponent = min(float(point[-1]), LARGEST_EDGE_EXPONENT)
        return _Optimum(knots, point[:-1].reshape(-1, 3), exponent, np.linalg.inv(information))

    def _derivatives(
        self, probabilities: Floats, basis: Floats, starts: Ints
    ) -> tuple[Floats, Floats]:
        """The score and the Fisher information. The cells of each level begin at `starts`."""
        expected = self.counts.sum(axis=1, keepdims=True) * probabilities
        residuals = self.counts - expected
        centred = self.covariates - (probabilities * self.covariates).sum(axis=1, keepdims=True)
        by_theta, mixed = (
            (basis.T @ np.add.reduceat(each, starts)).ravel()
            for each in (residuals, expected * centred)
        )
        spread = np.add.reduceat(
            expected[:, :, None] * (np.eye(3) - probabilities[:, None]), starts
        )
        block = np.einsum("si,sj,skl->ikjl", basis, basis, spread, optimize=True)
        last = np.append(mixed, (expected * centred**2).sum())
        information = np.vstack([np.column_stack([block.reshape(len(mixed), -1), mixed]), last])
        return np.append(by_theta, (residuals * centred).sum()), information

    def _shares(self, theta: Floats) -> Floats:
        weights = np.exp(theta) * self.is_allowed.any(axis=0)
        shares: Floats = weights / weights.sum(axis=1, keepdims=True)
        return shares

    def _schedule(self, by_size: Schedule, optimum: _Optimum) -> Schedule:
        knots = optimum.knots
        between = np.linspace(knots[:-1], knots[1:], _PIECES + 1).round().astype(np.int64)
        sizes = np.union1d(by_size.sizes, between)
        rows = by_size.table[sizes - 1]
        shares = self._shares(LinearBasis.of(knots, sizes).at(optimum.theta))
        _, add_edge, remove_edge = shares.T * rows[:, _KINDS].sum(axis=1)
        return Schedule(
            rows[:, ADD_NODE],
            rows[:, REMOVE_NODE],
            add_edge=add_edge,
            remove_edge=remove_edge,
            sizes=sizes,
            unbounded=by_size.unbounded,
            may_empty=by_size.may_empty,
            edge_exponent=optimum.exponent,
            edge_scale=self.scale,
        )

    def _candidate(self, base: Candidate, visits: Floats, optimum: _Optimum) -> Candidate:
        schedule, (sizes, kinds) = self._schedule(base.law, optimum), self.node_steps
        table, totals = schedule.table, self.counts.sum(axis=1)
        rows = table.take(self.sizes - 1, 0, mode="clip")[:, _KINDS]
        nats = self._nats(
            self._probabilities(np.log(rows.clip(1e-300)), optimum.exponent)
            * rows.sum(axis=1, keepdims=True)
        )
        nats -= np.log(table[np.minimum(sizes, len(table)) - 1, kinds]).sum()
        own_visits = LinearBasis.of(optimum.knots, self.sizes).summed(totals[:, None])[:, 0]
        # The number of observations behind each parameter.
        observed = np.concatenate(
            [visits] * len(np.unique(kinds))
            + [own_visits] * (int(self.is_allowed.any(axis=0).sum()) - 1)
            + [totals.sum(keepdims=True)]
        )
        observed = observed[observed > 0]
        of_nodes = [each for each in base.estimates if "_edge" not in each.parameter]
        return Candidate(
            base.name + EDGES_SUFFIX,
            f"{base.words}; the odds of removing an edge go as edges^{shown(optimum.exponent)}",
            schedule,
            float(nats) / math.log(2),
            # It costs nothing more to name: a level for the edges is as natural as a random walk.
            naming_bits(base.name) + float(parameter_bits(observed).sum()),
            len(observed),
            (*of_nodes, *self._estimates(optimum)),
        )

    def _estimates(self, optimum: _Optimum) -> list[Estimated]:
        """The exponent, and the edge steps' shares at each knot, with delta-method errors."""
        knots, theta, exponent, covariance = optimum
        estimates = []
        for knot, shares in enumerate(self._shares(theta)):
            own = covariance[3 * knot : 3 * knot + 3, 3 * knot : 3 * knot + 3]
            for column in np.flatnonzero(shares[1:]) + 1:
                share, gradient = float(shares[column]), np.eye(3)[column] - shares
                trials = (1 - share) / (share * float(gradient @ own @ gradient))
                place = f"[{knots[knot]}]" * (len(knots) > 1)
                estimates.append(
                    proportion(f"{STEP_NAMES[_KINDS[column]]}_share{place}", share, trials)
                )
        error = math.sqrt(covariance[-1, -1])
        ends = exponent + INTERVAL_ERRORS * np.array([-error, error])
        lower, upper = ends.clip(0, LARGEST_EDGE_EXPONENT).tolist()
        note = AT_LIMIT if exponent == LARGEST_EDGE_EXPONENT else None
        return [*estimates, Estimated("edge_exponent", exponent, error, lower, upper, note)]
