"""`fit`: from histories to the chain that describes them most briefly."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal

import numpy as np

from nechain.history.history import History
from nechain.history.shaping import TimeRange
from nechain.history.times import DurationLike, TimeLike, is_dated, parse_duration, parse_time
from nechain.inference.fitting.likelihood import Replayer
from nechain.inference.fitting.observations import Observations
from nechain.inference.fitting.phases import PhaseFitter, Phases
from nechain.inference.fitting.result import Fit
from nechain.inference.fitting.size_limits import SizeLimits
from nechain.inference.fitting.specification import (
    DEFAULT,
    QUICK,
    THOROUGH,
    Options,
    Specification,
    check_priors,
)
from nechain.models.chain.definition import ChainDefinition, as_numbers
from nechain.support.errors import InputError


def fit(
    histories: History | Sequence[History],
    /,
    *,
    schedule: Options = None,
    attachment: Options = None,
    links: Options = None,
    incoming: Options = None,
    incoming_links: Options = None,
    removal: Options = None,
    source: Options = None,
    target: Options = None,
    edge_removal: Options = None,
    candidates: Sequence[ChainDefinition] = (),
    priors: Mapping[str, Any] | None = None,
    n_max: int | None = None,
    exclude: Sequence[TimeRange] | str = (),
    changes: Literal["auto"] | Sequence[TimeLike] = (),
    period: DurationLike | None = None,
    quick: bool = False,
    thorough: bool = False,
) -> Fit:
    """Fit a chain to one history or several, ranking each role's laws by description length.

    A role, such as `attachment`, takes the laws to try instead of the standard ones: names such as
    "preferential+triadic", laws, Family objects, or a list of these, which may include "standard".
    The laws of the chains in `candidates` are tried as well. `priors` maps a parameter's name to
    (mean, deviation), a SciPy distribution or a log density. The steps in `exclude`, and the net
    change across them, are not counted. `changes` are the times at which the laws change, or "auto"
    to find them; with a `period` they repeat. `quick` tries fewer laws, on a sample of the steps.
    `thorough` fits all the steps, even of a history so long that the default takes a sample.
    """
    given = list(histories) if isinstance(histories, list | tuple) else [histories]
    holes = [exclude] if isinstance(exclude, str) else exclude
    observations = Observations(given, holes, n_max)  # type: ignore[arg-type]
    if not observations.observed.any():
        raise InputError("there is nothing to fit: no step is left after the first, the start")
    if not observations.directed and (incoming is not None or incoming_links is not None):
        raise InputError("laws for incoming links need a directed history")
    check_priors(priors or {})
    if quick and thorough:
        raise InputError("a fit is either quick or thorough, not both")
    budget = QUICK if quick else THOROUGH if thorough else DEFAULT
    spec = Specification(budget, priors=dict(priors or {}), n_max=n_max).choosing(
        schedule=schedule,
        attachment=attachment,
        links=links,
        incoming=incoming,
        incoming_links=incoming_links,
        removal=removal,
        source=source,
        target=target,
        edge_removal=edge_removal,
    )
    for chain in candidates:
        spec = spec.also_trying(chain)
    times = observations.replays[0].history.times
    cycle = None if period is None else _duration(period, times)
    limits = SizeLimits.of(observations, observations.observed, n_max)
    fitter = PhaseFitter(Replayer(observations), spec, limits, cycle)
    if _is_auto(changes) or (cycle is not None and not len(changes)):
        phases = fitter.found()
    else:
        read = _time if cycle is None else _duration
        phases = fitter.between(sorted(read(each, times) for each in changes))
    _refuse_unused_priors(spec, phases)
    return Fit(observations, spec, phases, cycle)


def _refuse_unused_priors(spec: Specification, phases: Phases) -> None:
    """A prior that no law had a use for is probably misspelt."""
    known = {"schedule"}
    for selection in phases.selections:
        for role, ranking in selection.rankings.items():
            names = {name for candidate in ranking for name in candidate.values}
            known |= names | {f"{role}.{name}" for name in names}
    for name in spec.priors.keys() - known:
        listed = ", ".join(sorted(known))
        raise InputError(f"no law that was tried has a parameter {name!r}; there are {listed}")


def _is_auto(changes: Any) -> bool:
    if isinstance(changes, str) and changes != "auto":
        raise InputError(f'changes is "auto" or a list of times, not {changes!r}')
    return isinstance(changes, str)


def _time(time: Any, times: Any) -> float:
    return float(as_numbers(np.array([parse_time(time, times)]))[0])


def _duration(duration: Any, times: Any) -> float:
    length = parse_duration(duration, times)
    if isinstance(length, float) and not np.isfinite(length):
        raise InputError("a period cannot last for ever")
    return float(length / np.timedelta64(1, "s") if is_dated(times) else length)
