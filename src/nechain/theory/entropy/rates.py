"""The entropy rate of a chain's events or relabelled graphs, by the best method that fits."""

from dataclasses import replace

import numpy as np

from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.scoring import ChainScore
from nechain.support.errors import InputError, ModelError
from nechain.theory import continuous_time
from nechain.theory.entropy.simulated_rate import simulated_rate, simulated_set
from nechain.theory.entropy.typical import Typicality, TypicalSet, p_value
from nechain.theory.enumeration.labelled_graphs import SIZE_CHANGES, can_enumerate, enumerate_chain
from nechain.theory.enumeration.state_space import asymptotic_variance
from nechain.theory.estimate import Estimate
from nechain.theory.monte_carlo import MonteCarloOptions, StationaryRuns
from nechain.theory.stationary import erdos_renyi
from nechain.theory.stationary.distributions import check_per, log_size_distribution
from nechain.theory.stationary.ergodicity import erdos_renyi_q, size_chain

METHODS = ("closed-form", "exact", "simulation")


def check_method(method: str | None, methods: tuple[str, ...], subject: str) -> None:
    """Refuse a method that is not one of these."""
    if method is not None and method not in methods:
        raise InputError(
            f"there is no method {method!r} for {subject}; choose from {', '.join(methods)}"
        )


def check_options(
    chain: ChainDefinition,
    method: str | None,
    emissions: str | None,
    per: str,
    resolution: float | None,
) -> None:
    """Refuse options that do not go together, before any work is done."""
    check_per(per)
    if emissions is not None and method != "node-count":
        raise InputError('emissions are chosen only with the method "node-count"')
    if per == "time" and chain.rate is None:
        raise ModelError("bits per unit of time need a chain with a rate")
    if resolution is not None and not (per == "time" and 0 < resolution < np.inf):
        raise InputError("a resolution is a positive length of time, for bits per unit of time")


def entropy_rate(
    chain: ChainDefinition, *, relabelled: bool, method: str | None, options: MonteCarloOptions
) -> Estimate:
    """Equation 6.15 where it holds, else equation 3.5: exact if small, else simulated."""
    check_method(method, METHODS, "events or graphs")
    q = erdos_renyi_q(chain)
    if q is not None and (method in (None, "closed-form")):
        sizes = size_chain(chain)
        parts = erdos_renyi.event_rate_parts(sizes, q)
        if relabelled:
            parts["relabelling"] = -erdos_renyi.relabelling_saving(sizes, q)
        return Estimate.exact(parts, "closed-form")
    if method == "closed-form":
        raise ModelError(
            "the closed form needs an Erdős-Rényi chain: independent links, uniform removal and "
            'no edge steps; use method="exact" or "simulation"'
        )
    if method == "exact" or (method is None and can_enumerate(chain)):
        return Estimate.exact(enumerate_chain(chain).rate_parts(relabelled=relabelled), "exact")
    return simulated_rate(StationaryRuns.of(chain), options, relabelled=relabelled)


def typical_set(
    chain: ChainDefinition, *, relabelled: bool, options: MonteCarloOptions
) -> TypicalSet:
    """The rate, with the asymptotic variance of the information."""
    q = erdos_renyi_q(chain)
    if q is not None and not relabelled:
        sizes = size_chain(chain)
        law, by_size = sizes.distribution(), erdos_renyi.information_martingale(sizes, q).variance
        variance = float(law[law > 0] @ by_size[law > 0])
    elif can_enumerate(chain):
        enumerated = enumerate_chain(chain)
        outcomes = enumerated.space.transitions if relabelled else enumerated.events
        variance = asymptotic_variance(enumerated.space, outcomes)
    else:
        simulated = simulated_set(StationaryRuns.of(chain), options, relabelled=relabelled)
        if q is None:
            return simulated
        exact = entropy_rate(chain, relabelled=relabelled, method=None, options=options)
        return replace(simulated, rate=exact)
    rate = entropy_rate(chain, relabelled=relabelled, method=None, options=options)
    return TypicalSet(rate, variance)


def typicality(
    chain: ChainDefinition, score: ChainScore, *, relabelled: bool, options: MonteCarloOptions
) -> Typicality:
    """Test a score for typicality. For Erdős-Rényi events, correct for its first and last size."""
    if score.replay.is_net_change:
        raise InputError("a typical set holds histories in which each step is a single transition")
    judged = typical_set(chain, relabelled=relabelled, options=options).judge(score.bits)
    q = erdos_renyi_q(chain)
    if q is None or relabelled or not np.isfinite(score.total):
        return judged
    potential, variance = erdos_renyi.information_martingale(size_chain(chain), q)
    before = score.replay.sizes
    last = before[-1] + SIZE_CHANGES[score.replay.transitions.kind[-1]]
    if before.min() < 1 or max(before.max(), last) > len(potential):
        return judged
    owed = potential[last - 1] - potential[before[0] - 1]
    excess = score.total - len(before) * judged.rate.value + owed
    return replace(judged, p_value=p_value(excess, float(variance[before - 1].sum())))


def per_time(chain: ChainDefinition, rate: Estimate, resolution: float | None) -> Estimate:
    """A rate by step as a rate by unit of time, with the waits' bits if they have a resolution."""
    law = np.exp(log_size_distribution(chain, "step"))
    rates = chain.rate_at(np.arange(1, len(law) + 1))
    pace = 1 / float(law @ (1 / rates))
    parts = dict(rate.parts or {"steps": rate.value})
    timing = 0.0
    if resolution is not None:
        timing = parts["timing"] = continuous_time.timing_bits(law, rates, resolution)
    value, lower, upper = ((bits + timing) * pace for bits in (rate.value, rate.lower, rate.upper))
    parts = {name: bits * pace for name, bits in parts.items()}
    unit = "bits per unit of time"
    return replace(rate, value=value, lower=lower, upper=upper, unit=unit, parts=parts)
