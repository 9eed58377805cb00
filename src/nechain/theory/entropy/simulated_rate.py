"""Equation 3.5 by simulation: the mean entropy of each step given the state before it.

The interval comes from independent runs, so autocorrelation within a run cannot narrow it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore
from nechain.support.arrays import Floats
from nechain.support.errors import ModelError, TooLargeError
from nechain.support.seeds import split_seed
from nechain.theory.entropy.relabelling import relabelling_bits
from nechain.theory.entropy.typical import TypicalSet
from nechain.theory.enumeration.labelled_graphs import SIZE_CHANGES
from nechain.theory.estimate import Estimate
from nechain.theory.monte_carlo import Effort, Runs, mean_of, runs_needed

_LEAST_RUNS, _FIRST_RUNS, _MOST_RUNS = 8, 32, 4000
_LEAST_LENGTH, _LONGEST = 2000, 4_000_000
# In events. A law in Python is about this many times as slow.
_MOST_WORK, _PYTHON_SLOWNESS = 5e6, 300


class _Plan(NamedTuple):
    runs: Runs
    settling: int
    length: int
    relabelled: bool


def simulated_rate(runs: Runs, effort: Effort, *, relabelled: bool) -> Estimate:
    """The rate alone. Runs start at stationary sizes, so many short ones beat a few long ones."""
    return _settled(runs, effort, _LEAST_LENGTH, relabelled=relabelled).rate


def simulated_set(runs: Runs, effort: Effort, *, relabelled: bool) -> TypicalSet:
    """The rate and the variance of the information, which needs runs that outlast the memory."""
    relaxation = runs.sizes.relaxation_time() if runs.sizes else 0.0
    length = int(np.clip(30 * relaxation, _LEAST_LENGTH, 200_000))
    return _settled(runs, effort, length, relabelled=relabelled)


def _settled(runs: Runs, effort: Effort, length: int, *, relabelled: bool) -> TypicalSet:
    """Add runs until the interval is as narrow as wanted, or the allowance of work is done.

    If the later half of the settling steps differs from the measured ones, all are redone with
    twice the settling.
    """
    if runs.chain.calls_python:
        length = _LEAST_LENGTH // 4
    settling, longest = runs.settling, _LONGEST // _slowness(runs)
    if settling > longest:
        raise TooLargeError(
            f"the chain needs about {settling:,} steps to settle, and a simulated rate allows "
            f"{longest:,}; score a history of your own instead"
        )
    while settling <= longest:
        plan = _Plan(runs, settling, max(length, settling // 2), relabelled)
        if found := _measured(plan, effort):
            return found
        settling *= 2
    raise ModelError(f"the chain has not settled after {settling // 2:,} steps; is it ergodic?")


def _measured(plan: _Plan, effort: Effort) -> TypicalSet | None:
    seeds = split_seed(effort.seed, _MOST_RUNS)
    done = [_run(plan, seeds[0])]
    most = int(np.clip(_MOST_WORK / _slowness(plan.runs) / done[0][0], _LEAST_RUNS, _MOST_RUNS))
    wanted = _FIRST_RUNS
    while True:
        done += effort.gather(partial(_run, plan), seeds[len(done) : min(wanted, most)])
        _, entropies, bits, drifts, *controls = np.array(done).T
        drift = mean_of(drifts)
        if abs(drift.value) > 2 * drift.margin:
            return None
        # The first control is a term of the entropy. It changes at sizes that few runs reach, so a
        # regression could not learn its weight, and the interval would miss its noise.
        mean = mean_of(entropies - controls[0], np.column_stack(controls))
        if 2 * mean.margin <= effort.tolerance or len(done) == most:
            break
        wanted = runs_needed(len(done), mean, effort.tolerance)
    variance = float(bits.var(ddof=1)) / plan.length
    return TypicalSet(mean.as_estimate("simulation", effort.seed), variance, len(bits) - 1)


def _run(plan: _Plan, seed: int) -> Floats:
    """The work done, the mean entropy, the total bits, the drift, and each control."""
    history = plan.runs.begin(seed).history(plan.settling + plan.length)
    replay = Replay.of(history)
    score = ChainScore.in_parts(plan.runs.chain, replay)
    saved = relabelling_bits(plan.runs.chain, replay) if plan.relabelled else 0.0
    entropies, measured = score.expected - saved, slice(plan.settling, None)
    mean = entropies[measured].mean()
    drift = mean - entropies[plan.settling // 2 : plan.settling].mean() if plan.settling else 0.0
    work = len(entropies) + len(replay.transitions.links) + len(replay.opening.links)
    changes = SIZE_CHANGES[replay.transitions.kind[measured]]
    controls = plan.runs.controls(replay.sizes[measured], changes)
    return np.concatenate([[work, mean, (score.bits - saved)[measured].sum(), drift], controls])


def _slowness(runs: Runs) -> int:
    return _PYTHON_SLOWNESS if runs.chain.calls_python else 1
