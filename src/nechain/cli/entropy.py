"""nechain entropy: a chain's entropy rate, and what else its theory says."""

from collections.abc import Iterator
from concurrent.futures import Executor
from pathlib import Path
from typing import Any, Literal

import numpy as np

from nechain.cli.common.options import NO_OPTIONS, DataOptions, load
from nechain.cli.common.output import (
    JsonFlag,
    Switch,
    print_json,
    print_notes,
)
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.history.history import History
from nechain.support.arrays import Floats
from nechain.support.errors import InputError, ModelError
from nechain.support.seeds import settle_seed
from nechain.theory.chain import Chain, load_model
from nechain.theory.estimate import TOLERANCE, Estimate
from nechain.theory.stationary.ergodicity import known_sizes

_MOST_SIZES_SHOWN = 12


def entropy(
    model: Path,
    /,
    *,
    of: str = "events",
    method: str | None = None,
    emissions: str | None = None,
    per: Literal["step", "time"] = "step",
    resolution: float | None = None,
    tolerance: float = TOLERANCE,
    epsilon: float | None = None,
    history: str | None = None,
    at: float | None = None,
    holding_times: str | None = None,
    compensate: Switch = False,
    seed: int | None = None,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    json: JsonFlag = False,
) -> None:
    """Compute a chain's entropy rate and size distribution.

    Example: nechain entropy chain.toml --of triangles

    Parameters
    ----------
    model
        A TOML model file.
    of
        events (nodes keep their identity), graphs (relabelled, as in the paper), or a property
        such as triangles, edges or components.
    method
        For events and graphs: closed-form, exact or simulation. For a property: birch, filter,
        simulation or node-count. By default, the best that fits.
    emissions
        For node-count: exact, unweighted, counted or baum-welch.
    per
        time gives bits per unit of time, for a chain with a rate.
    resolution
        With --per time, also count the times of the steps, to this precision.
    tolerance
        The width of interval, in bits, that a simulated estimate aims for.
    epsilon
        Describe the typical set of this width, in bits per step.
    history
        A file of data: say how typical it is of the chain.
    at
        Also give the size distribution at this time from one node, for a chain with a rate.
    holding_times
        First make a graph last so many steps on average: one number, or one for each size, with
        commas between.
    compensate
        With --holding-times, keep the size distribution and meet the times as nearly as it allows.
    seed
        Repeats a simulated estimate.
    """
    chain, seed = load_model(model), settle_seed(seed)
    if not isinstance(chain, Chain):
        raise ModelError(f"{model}: a chain with phases is not stationary; give one of its phases")
    chain, facts = _retimed(chain, holding_times, compensate)
    data = None if history is None else load(history, options)
    if at is not None:
        facts["size_distribution_at"] = chain.size_distribution_at(at)
    with parallel.executor() as executor:
        rate = chain.entropy_rate(
            of,
            method=method,
            emissions=emissions,
            per=per,
            resolution=resolution,
            tolerance=tolerance,
            seed=seed,
            executor=executor,
        )
        facts = _sizes(chain) | facts | _typical(chain, of, epsilon, data, seed, executor)
    broken = chain.broken_conditions()
    if json:
        print_json({"of": of, **vars(rate), **facts, "broken_conditions": broken})
        return
    lines = list(_lines(of, rate, facts))
    width = max(len(name) for name, _ in lines)
    print("\n".join(f"{name:<{width}}  {text}" for name, text in lines))
    print_notes(f"Unlike the paper's Definition 2.2: {how}." for how in broken.values())


def _retimed(chain: Chain, times: str | None, compensate: bool) -> tuple[Chain, dict[str, Any]]:
    if times is None:
        if compensate:
            raise InputError("--compensate needs --holding-times")
        return chain, {}
    try:
        wanted = np.array(times.split(","), np.float64).squeeze()
    except ValueError:
        raise InputError(f"--holding-times takes numbers with commas, not {times!r}") from None
    result = chain.with_holding_times(wanted, compensate=compensate)
    return result.chain, {"holding_times": result.holding_times, "size_shift": result.shift}


def _sizes(chain: Chain) -> dict[str, Any]:
    if known_sizes(chain) is None:
        return {}
    law = chain.size_distribution()
    return {
        "size_distribution": law,
        "mean_size": float(law @ np.arange(1, len(law) + 1)),
        "relaxation_time": chain.relaxation_time(),
    }


def _typical(
    chain: Chain,
    of: str,
    epsilon: float | None,
    history: History | None,
    seed: int,
    executor: Executor | None,
) -> dict[str, Any]:
    facts: dict[str, Any] = {}
    if epsilon is not None:
        typical = chain.typical_set(of, seed=seed, executor=executor)
        length = typical.length_needed(epsilon)
        facts |= {"variance": typical.variance, "length_needed": length}
        facts |= {"log2_typical_set_size": np.array(typical.log2_size(length, epsilon))}
    if history is not None:
        judged = chain.typicality(history, of, seed=seed, executor=executor)
        facts |= {"observed_rate": judged.estimate, "p_value": judged.p_value}
        facts |= {} if epsilon is None else {"is_typical": judged.is_typical(epsilon)}
    return facts


def _lines(of: str, rate: Estimate, facts: dict[str, Any]) -> Iterator[tuple[str, str]]:
    yield f"entropy rate of {of}", str(rate)
    if len(rate.parts) > 1:
        yield from ((f"  {name}", f"{bits:.10f}") for name, bits in rate.parts.items())
    if rate.seed is not None:
        yield "seed", str(rate.seed)
    yield from ((name.replace("_", " "), _shown(value)) for name, value in facts.items())


def _shown(value: Floats | float) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if not isinstance(value, np.ndarray):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"
    if len(value) > _MOST_SIZES_SHOWN:
        return f"{len(value):,} values, highest at size {np.argmax(value) + 1:,}; see --json"
    return " ".join(f"{entry:.6g}" for entry in value)
