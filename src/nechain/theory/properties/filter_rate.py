"""A Monte Carlo estimate of a property's entropy rate, by the forward algorithm of its exact HMM.

Each run starts in the stationary distribution, so runs are independent. Two methods reduce the
variance. A run averages the entropy of the predictive distribution, not the code length of the
outcome (Rao-Blackwellisation). Functions of the belief whose stationary means are known serve as
control variates.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from nechain.support.arrays import Floats, Ints
from nechain.support.seeds import split_seed
from nechain.theory.entropy.typical import TypicalSet
from nechain.theory.enumeration.state_space import matrix_of, row_numbers
from nechain.theory.monte_carlo import MonteCarloOptions, mean_of, runs_needed
from nechain.theory.numerics import entropy_terms, sum_by
from nechain.theory.properties.exact_hmm import ExactHMM

_RUNS_PER_TASK, _FIRST_TASKS, _MOST_TASKS = 25, 8, 400
_MOST_ENTRIES = 3e10


class _FilterPlan(NamedTuple):
    hidden: ExactHMM
    controls: Floats  # by state; each column has stationary mean zero
    burn_in: int
    length: int


def filtered_set(hidden: ExactHMM, relaxation: float, options: MonteCarloOptions) -> TypicalSet:
    """Add runs until the interval is as narrow as wanted, or the allowance of work is done."""
    burn_in = int(np.clip(10 * relaxation, 50, 2000))
    plan = _FilterPlan(hidden, _controls(hidden), burn_in, 6 * burn_in)
    entries = sum_by(hidden.symbols, np.diff(hidden.transitions.indptr))[hidden.symbols]
    work = _RUNS_PER_TASK * 8 * burn_in * float(hidden.stationary @ entries)
    seeds = split_seed(options.seed, int(np.clip(_MOST_ENTRIES / work, 2, _MOST_TASKS)))
    done: list[Floats] = []
    wanted = _FIRST_TASKS
    while True:
        done += options.gather(partial(_runs, plan), seeds[len(done) : wanted])
        entropies, bits, bias, *controls = np.concatenate(done).T
        mean = mean_of(entropies, np.column_stack(controls))
        if 2 * mean.margin <= options.tolerance or len(done) == len(seeds):
            break
        wanted = runs_needed(len(done), mean, options.tolerance)
    rate = mean.as_estimate("filter", options.seed)
    rate = replace(rate, lower=max(rate.lower - float(bias.mean()), 0.0))
    return TypicalSet(rate, float(bits.var(ddof=1)) / plan.length, len(bits) - 1)


def _controls(hidden: ExactHMM) -> Floats:
    """The size, and the next symbol's entropy given the state, its size and symbol, or either."""
    sizes, symbols = hidden.graphs.sizes, hidden.symbols
    groupings = [np.arange(len(sizes)), sizes * len(hidden.alphabet) + symbols, sizes, symbols]
    columns = np.column_stack([sizes, *(_entropy_given(hidden, groups) for groups in groupings)])
    centred: Floats = columns - hidden.stationary @ columns
    return centred


def _entropy_given(hidden: ExactHMM, groups: Ints) -> Floats:
    shares = hidden.stationary / sum_by(groups, hidden.stationary)[groups]
    shape = (int(groups.max()) + 1, len(groups))
    forecasts = matrix_of(shares, groups, np.arange(len(groups)), shape) @ hidden.next_symbol
    return sum_by(row_numbers(forecasts), entropy_terms(forecasts.data), shape[0])[groups]


def _runs(plan: _FilterPlan, seed: int) -> Floats:
    generator = np.random.default_rng(seed)
    return np.array([_run(plan, generator) for _ in range(_RUNS_PER_TASK)])


def _run(plan: _FilterPlan, generator: np.random.Generator) -> Floats:
    """The mean entropy, the total bits, a bound on the bias, and the mean of each control."""
    hidden = plan.hidden
    path = hidden.walk(plan.burn_in + plan.length + 1, generator)
    early, later = hidden.symbols[path[: plan.burn_in + 1]], hidden.symbols[path[plan.burn_in :]]
    burnt_in = hidden.forward(early, hidden.given(early[0]), with_entropy=True)
    # A filter told the first state errs low as this one errs high, so their gap bounds the bias.
    informed = hidden.forward(
        early, 1.0 * (np.arange(len(hidden.symbols)) == path[0]), with_entropy=True
    )
    bias = np.abs(burnt_in.expected - informed.expected)[-plan.burn_in // 4 :].mean()
    run = hidden.forward(later, burnt_in.belief, with_entropy=True)
    controls = run.occupancy @ plan.controls / plan.length
    return np.concatenate([[run.expected.mean(), run.bits.sum(), bias], controls])
