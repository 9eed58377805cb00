"""Families of laws: a function from named parameters to a law."""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from nechain.support.arrays import Floats
from nechain.support.errors import ModelError


class Scale(NamedTuple):
    """The scale on which a parameter is searched for, and on which its error is near normal."""

    to_working: Callable[[float], float]
    to_natural: Callable[[float], float]
    # A standard error above this, on the working scale, leaves the parameter unidentified.
    vague: float


def linear(unit: float, vague: float) -> Scale:
    """The parameter itself, in some unit."""
    return Scale(lambda value: value / unit, lambda working: working * unit, vague)


def half_lives(typical_age: float) -> Scale:
    """Passes smoothly from favouring the old, through no ageing at 0, to favouring the young."""
    return Scale(
        lambda half_life: math.asinh(typical_age / half_life),
        lambda working: typical_age / (math.sinh(working) or 1e-12),
        1.5,
    )


LOG = Scale(math.log, math.exp, 1.5)
LOG_OF_ONE_MORE = Scale(math.log1p, math.expm1, 1.0)
LOG_ODDS = Scale(
    lambda share: math.log(share / (1 - share)), lambda odds: 1 / (1 + math.exp(-odds)), 2.5
)


@dataclass(frozen=True)
class Parameter:
    """Where the search for a parameter starts, and the limits that it keeps within."""

    start: float
    lower: float = -math.inf
    upper: float = math.inf
    scale: Scale | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        if self.scale is None and not self.lower <= self.start <= self.upper:
            raise ModelError(f"a parameter must start within its limits, unlike {self!r}")

    @property
    def working(self) -> Scale:
        """Its scale; by default linear, in units of the start."""
        return self.scale or linear(abs(self.start) or 1.0, 10.0)


@dataclass(frozen=True)
class Family:
    """Laws with parameters to fit: ``Family(lambda power: ByDegree.of(...), {"power": 1.0})``.

    Each parameter is a starting value, or a Parameter with limits. `words` describes a fitted law,
    with a field such as ``{power}`` for each parameter.
    """

    law: Callable[..., Any]
    parameters: Mapping[str, Parameter | float] = field(default_factory=dict)
    name: str = "custom"
    words: str = ""

    @classmethod
    def only(cls, law: Any, name: str, words: str) -> Family:
        """The family of one law."""
        return cls(lambda: law, {}, name, words.replace("{", "{{").replace("}", "}}"))

    @property
    def free(self) -> dict[str, Parameter]:
        """The parameters, in full."""
        return {
            name: given if isinstance(given, Parameter) else Parameter(float(given))
            for name, given in self.parameters.items()
        }

    def box(self) -> tuple[Floats, Floats, Floats]:
        """The start and the lower and upper limits, on the working scales."""
        rows = [
            [each.working.to_working(value) for value in (each.start, each.lower, each.upper)]
            for each in self.free.values()
        ]
        start, lower, upper = np.array(rows).reshape(-1, 3).T
        return start.clip(lower, upper), lower, upper

    def values(self, point: Floats) -> dict[str, float]:
        """The parameters at a point of the working scales."""
        pairs = zip(self.free.items(), point.tolist(), strict=True)
        return {name: each.working.to_natural(working) for (name, each), working in pairs}

    def at(self, point: Floats) -> Any:
        """The law at a point of the working scales."""
        return self.law(**self.values(point))

    def starting_at(self, values: Mapping[str, float]) -> Family:
        """The same family, to be searched from other values."""
        moved = {
            name: replace(each, start=values.get(name, each.start), scale=each.working)
            for name, each in self.free.items()
        }
        return replace(self, parameters=moved)

    def described(self, shown: Mapping[str, str]) -> str:
        """A law of this family in words, given the text of each parameter."""
        listed = ", ".join(f"{name} {text}" for name, text in shown.items())
        return self.words.format_map(shown) or f"{self.name} ({listed})"
