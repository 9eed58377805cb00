"""A property's entropy rate, by running the exact filter over simulated sequences.

Each run starts in the stationary law, so runs are independent whatever the autocorrelation. Two
things cut the noise. A run averages the entropy of the filter's forecasts, not the cost of what
then happened. And it is regressed on functions of the belief whose stationary means are known.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nechain.support.arrays import Floats, Ints
from nechain.support.seeds import split_seed
from nechain.theory.entropy.typical import TypicalSet
from nechain.theory.enumeration.state_space import matrix_of, row_numbers
from nechain.theory.monte_carlo import Effort, mean_of, runs_needed
from nechain.theory.numerics import entropy_terms, sum_by
from nechain.theory.properties.exact_hmm import HiddenChain

_RUNS_PER_TASK, _FIRST_TASKS, _MOST_TASKS = 25, 8, 400
_MOST_ENTRIES = 3e10


class _Plan(NamedTuple):
    hidden: HiddenChain
    controls: Floats  # by state; each column has stationary mean zero
    settling: int
    length: int


def filtered_set(hidden: HiddenChain, relaxation: float, effort: Effort) -> TypicalSet:
    """Add runs until the interval is as narrow as wanted, or the allowance of work is done."""
    settling = int(np.clip(10 * relaxation, 50, 2000))
    plan = _Plan(hidden, _controls(hidden), settling, 6 * settling)
    entries = sum_by(hidden.symbols, np.diff(hidden.transitions.indptr))[hidden.symbols]
    work = _RUNS_PER_TASK * 8 * settling * float(hidden.stationary @ entries)
    seeds = split_seed(effort.seed, int(np.clip(_MOST_ENTRIES / work, 2, _MOST_TASKS)))
    done: list[Floats] = []
    wanted = _FIRST_TASKS
    while True:
        done += effort.gather(partial(_runs, plan), seeds[len(done) : wanted])
        entropies, bits, unsettled, *controls = np.concatenate(done).T
        mean = mean_of(entropies, np.column_stack(controls))
        if 2 * mean.margin <= effort.tolerance or len(done) == len(seeds):
            break
        wanted = runs_needed(len(done), mean, effort.tolerance)
    rate = mean.as_estimate("filter", effort.seed)
    rate = replace(rate, lower=max(rate.lower - float(unsettled.mean()), 0.0))
    return TypicalSet(rate, float(bits.var(ddof=1)) / plan.length, len(bits) - 1)


def _controls(hidden: HiddenChain) -> Floats:
    """The size, and the next symbol's entropy given the state, its size and symbol, or either."""
    sizes, symbols = hidden.graphs.sizes, hidden.symbols
    groupings = [np.arange(len(sizes)), sizes * len(hidden.alphabet) + symbols, sizes, symbols]
    columns = np.column_stack([sizes, *(_entropy_given(hidden, groups) for groups in groupings)])
    centred: Floats = columns - hidden.stationary @ columns
    return centred


def _entropy_given(hidden: HiddenChain, groups: Ints) -> Floats:
    shares = hidden.stationary / sum_by(groups, hidden.stationary)[groups]
    shape = (int(groups.max()) + 1, len(groups))
    forecasts = matrix_of(shares, groups, np.arange(len(groups)), shape) @ hidden.next_symbol
    return sum_by(row_numbers(forecasts), entropy_terms(forecasts.data), shape[0])[groups]


def _runs(plan: _Plan, seed: int) -> Floats:
    generator = np.random.default_rng(seed)
    return np.array([_run(plan, generator) for _ in range(_RUNS_PER_TASK)])


def _run(plan: _Plan, generator: np.random.Generator) -> Floats:
    """The mean entropy, the total bits, a bound on the bias, and the mean of each control."""
    hidden = plan.hidden
    path = hidden.walk(plan.settling + plan.length + 1, generator)
    early, later = hidden.symbols[path[: plan.settling + 1]], hidden.symbols[path[plan.settling :]]
    settled = hidden.forward(early, hidden.given(early[0]), with_entropy=True)
    # A filter told the first state errs low as this one errs high, so their gap bounds the bias.
    told = hidden.forward(
        early, 1.0 * (np.arange(len(hidden.symbols)) == path[0]), with_entropy=True
    )
    unsettled = np.abs(settled.expected - told.expected)[-plan.settling // 4 :].mean()
    run = hidden.forward(later, settled.belief, with_entropy=True)
    controls = run.occupancy @ plan.controls / plan.length
    return np.concatenate([[run.expected.mean(), run.bits.sum(), unsettled], controls])
