"""A Monte Carlo estimate of the entropy rate (equation 3.5): the mean of H(next step | state).

Averaging conditional entropies, and not code lengths, is Rao-Blackwellisation. The interval comes
from independent runs, so autocorrelation within a run cannot narrow it.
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
from nechain.theory.monte_carlo import MonteCarloOptions, StationaryRuns, mean_of, runs_needed

_LEAST_RUNS, _FIRST_RUNS, _MOST_RUNS = 8, 32, 4000
_LEAST_LENGTH, _LONGEST = 2000, 4_000_000
# In events. A law in Python is about this many times as slow.
_MOST_WORK, _PYTHON_SLOWNESS = 5e6, 300


class _SimulationPlan(NamedTuple):
    runs: StationaryRuns
    burn_in: int
    length: int
    relabelled: bool


def simulated_rate(
    runs: StationaryRuns, options: MonteCarloOptions, *, relabelled: bool
) -> Estimate:
    """The rate alone. Runs start at stationary sizes, so many short ones beat a few long ones."""
    return _with_enough_burn_in(runs, options, _LEAST_LENGTH, relabelled=relabelled).rate


def simulated_set(
    runs: StationaryRuns, options: MonteCarloOptions, *, relabelled: bool
) -> TypicalSet:
    """The rate and the variance of the information, which needs runs that outlast the memory."""
    relaxation = runs.sizes.relaxation_time() if runs.sizes else 0.0
    length = int(np.clip(30 * relaxation, _LEAST_LENGTH, 200_000))
    return _with_enough_burn_in(runs, options, length, relabelled=relabelled)


def _with_enough_burn_in(
    runs: StationaryRuns, options: MonteCarloOptions, length: int, *, relabelled: bool
) -> TypicalSet:
    """Add runs until the interval is as narrow as wanted, or the work budget is spent.

    If the mean over the later half of the burn-in differs from that of the measured steps, all the
    runs are repeated with twice the burn-in.
    """
    if runs.chain.calls_python:
        length = _LEAST_LENGTH // 4
    burn_in, longest = runs.burn_in, _LONGEST // _slowness(runs)
    if burn_in > longest:
        raise TooLargeError(
            f"the chain needs about {burn_in:,} steps of burn-in, and a simulated rate allows "
            f"{longest:,}; score a history of your own instead"
        )
    while burn_in <= longest:
        plan = _SimulationPlan(runs, burn_in, max(length, burn_in // 2), relabelled)
        if found := _measured(plan, options):
            return found
        burn_in *= 2
    raise ModelError(f"the chain has not settled after {burn_in // 2:,} steps; is it ergodic?")


def _measured(plan: _SimulationPlan, options: MonteCarloOptions) -> TypicalSet | None:
    seeds = split_seed(options.seed, _MOST_RUNS)
    done = [_run(plan, seeds[0])]
    most = int(np.clip(_MOST_WORK / _slowness(plan.runs) / done[0][0], _LEAST_RUNS, _MOST_RUNS))
    wanted = _FIRST_RUNS
    while True:
        done += options.gather(partial(_run, plan), seeds[len(done) : min(wanted, most)])
        _, entropies, bits, drifts, *controls = np.array(done).T
        drift = mean_of(drifts)
        if abs(drift.value) > 2 * drift.margin:
            return None
        # The first control is a term of the entropy. It changes at sizes that few runs reach, so a
        # regression could not learn its weight, and the interval would miss its noise.
        mean = mean_of(entropies - controls[0], np.column_stack(controls))
        if 2 * mean.margin <= options.tolerance or len(done) == most:
            break
        wanted = runs_needed(len(done), mean, options.tolerance)
    variance = float(bits.var(ddof=1)) / plan.length
    return TypicalSet(mean.as_estimate("simulation", options.seed), variance, len(bits) - 1)


def _run(plan: _SimulationPlan, seed: int) -> Floats:
    """The work done, the mean entropy, the total bits, the drift, and each control."""
    history = plan.runs.begin(seed).history(plan.burn_in + plan.length)
    replay = Replay.of(history)
    score = ChainScore.in_parts(plan.runs.chain, replay)
    saved = relabelling_bits(plan.runs.chain, replay) if plan.relabelled else 0.0
    entropies, measured = score.expected - saved, slice(plan.burn_in, None)
    mean = entropies[measured].mean()
    drift = mean - entropies[plan.burn_in // 2 : plan.burn_in].mean() if plan.burn_in else 0.0
    work = len(entropies) + len(replay.transitions.links) + len(replay.opening.links)
    changes = SIZE_CHANGES[replay.transitions.kind[measured]]
    controls = plan.runs.controls(replay.sizes[measured], changes)
    return np.concatenate([[work, mean, (score.bits - saved)[measured].sum(), drift], controls])


def _slowness(runs: StationaryRuns) -> int:
    return _PYTHON_SLOWNESS if runs.chain.calls_python else 1
