"""A fitted law, its description length, and its estimates."""

import math
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nechain.inference.fitting.families import LOG, LOG_ODDS, Family, Parameter
from nechain.inference.fitting.optimiser import Optimum, outer_product_errors
from nechain.inference.fitting.text import shown
from nechain.support.arrays import Floats, Ints

# Intervals are at 95%.
INTERVAL_ERRORS = 1.959964
# The paper's law is taken for granted. Any other has to be named, out of a dozen or so.
NAMING_BITS = 4.0
UNIDENTIFIED, UNOBSERVED, AT_LIMIT = "not identified", "unobserved", "at its limit"
FROM_A_SAMPLE = "from a sample"

_BASELINE_LAWS = ("independent", "uniform", "constant", "never")


class Estimated(NamedTuple):
    """One parameter. If the data cannot identify it, there are no numbers, and `note` says so."""

    parameter: str
    estimate: float | None = None
    error: float | None = None
    lower: float | None = None
    upper: float | None = None
    note: str | None = None


class Gradients(NamedTuple):
    """The gradient of each transition's bits. A drift in their sum marks a change point."""

    transitions: Ints
    values: Floats  # by parameter and transition


@dataclass(frozen=True, eq=False)
class Candidate:
    """A law fitted to one role. `model_bits` is the cost of naming it and stating its numbers."""

    name: str
    words: str
    law: Any
    bits: float
    model_bits: float
    parameter_count: int = 0
    estimates: tuple[Estimated, ...] = ()
    values: dict[str, float] = field(default_factory=dict)
    gradients: Gradients | None = None
    is_exact: bool = True  # or else its bits are estimated from a sample
    # Whether it saves no more than chance would, given how the history was observed.
    is_artefact: bool = False
    # By parameter: its text in `words`.
    texts: dict[str, str] = field(default_factory=dict)

    @property
    def length(self) -> float:
        """The description length, in bits."""
        return self.bits + self.model_bits

    def sampled(self) -> Candidate:
        """The same, with its estimates marked as coming from a sample of the transitions."""
        marked = (each._replace(note=each.note or FROM_A_SAMPLE) for each in self.estimates)
        return replace(self, estimates=tuple(marked))


def ranked(candidates: list[Candidate]) -> list[Candidate]:
    """Shortest description first, and artefacts last."""
    return sorted(candidates, key=lambda candidate: (candidate.is_artefact, candidate.length))


def parameter_bits(observations: Any) -> Any:
    """The two-part MDL cost of a parameter fitted to n observations: (log2(n + 1) + 1) / 2."""
    return 0.5 * np.log2(1.0 + observations) + 0.5


def naming_bits(name: str) -> float:
    """The cost of saying which law it is."""
    return 0.0 if name in _BASELINE_LAWS else NAMING_BITS


def candidate_of(
    family: Family,
    optimum: Optimum,
    bits: float,
    observations: int,
    errors: Floats | None = None,
    transitions: Ints | None = None,
) -> Candidate:
    """A family at its optimum. Given the fitted `transitions`, it keeps their gradients."""
    errors = outer_product_errors(optimum) if errors is None else errors
    estimates = tuple(
        _estimated(name, parameter, float(working), float(error))
        for (name, parameter), working, error in zip(
            family.free.items(), optimum.point, errors, strict=True
        )
    )
    scales = [parameter.working for parameter in family.free.values()]
    texts = {
        each.parameter: _ageing_words(each.estimate) if scale.is_half_life else shown(each.estimate)
        for each, scale in zip(estimates, scales, strict=True)
    }
    estimates = tuple(
        _as_positive(each) if scale.is_half_life else each
        for each, scale in zip(estimates, scales, strict=True)
    )
    return Candidate(
        family.name,
        family.described(texts),
        family.at(optimum.point),
        bits,
        naming_bits(family.name) + len(estimates) * float(parameter_bits(observations)),
        len(estimates),
        estimates,
        family.values(optimum.point),
        None if transitions is None else Gradients(transitions, optimum.gradients[:, :-1]),
        texts=texts,
    )


def _ageing_words(half_life: float | None) -> str:
    """It is a weight in a choice that halves. How long anything survives depends on much else."""
    if half_life is None:
        return "changes with age at a pace that is not identified"
    change, favoured = ("halves", "young") if half_life > 0 else ("doubles", "old")
    return f"{change} for every {shown(abs(half_life))} steps of age (favouring the {favoured})"


def _as_positive(half_life: Estimated) -> Estimated:
    """A negative half-life is reported as the doubling time that it is."""
    name, estimate, error, lower, upper, note = half_life
    if estimate is None or lower is None or upper is None or estimate > 0:
        return half_life
    name = name.replace("half_life", "doubling_time")
    return Estimated(name, -estimate, error, -upper, -lower, note)


def _estimated(name: str, parameter: Parameter, working: float, error: float) -> Estimated:
    scale = parameter.working
    least, most = scale.to_working(parameter.lower), scale.to_working(parameter.upper)
    value = scale.to_natural(working)
    if scale is LOG_ODDS and min(value, 1 - value) < 1e-4 and error > scale.vague:
        return Estimated(name, float(round(value)), note=AT_LIMIT)
    is_stopped = not least < working < most
    # Only a limit of zero means something; the others just end a search that would run on.
    ran_away = is_stopped and value != 0 and parameter.scale is not None and scale is not LOG
    if not error <= scale.vague or ran_away:
        return Estimated(name, note=UNIDENTIFIED)
    ends = np.clip(working + INTERVAL_ERRORS * np.array([-error, error]), least, most)
    lower, upper = sorted(scale.to_natural(end) for end in ends.tolist())
    if not lower <= value <= upper:
        # The interval runs through infinity, as a half-life's does if there may be no ageing.
        return Estimated(name, note=UNIDENTIFIED)
    slope = (scale.to_natural(working + 1e-6) - value) / 1e-6
    note = AT_LIMIT if is_stopped else None
    return Estimated(name, value, abs(slope) * error, lower, upper, note)


def proportion(name: str, value: float, trials: float) -> Estimated:
    """A share of so many trials, with Wilson's interval."""
    spread = INTERVAL_ERRORS**2 / trials
    variance = max(value * (1 - value), 0.0) / trials
    middle = (value + spread / 2) / (1 + spread)
    reach = INTERVAL_ERRORS * math.sqrt(variance + spread / (4 * trials)) / (1 + spread)
    lower, upper = max(middle - reach, 0.0), min(middle + reach, 1.0)
    return Estimated(name, value, math.sqrt(variance), min(lower, value), max(upper, value))
