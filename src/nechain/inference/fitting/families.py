"""Parametric families of laws, and the standard ones. A family maps named parameters to a law."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from nechain.models.chain import laws
from nechain.support.arrays import Floats
from nechain.support.errors import ModelError

_LEAST_SHARE = 1e-6
_SHORTEST_HALF_LIFE = 0.05
AGE_BIN_RATIO = 3
CLOSURES = {"triadic": laws.Triadic(), "copying": laws.Copying()}
_CLOSURE_WORDS = {"triadic": "closes a triangle", "copying": "copies a neighbour's link"}


class Scale(NamedTuple):
    """The scale on which a parameter is searched for, and on which its error is near normal."""

    to_working: Callable[[float], float]
    to_natural: Callable[[float], float]
    # A standard error above this, on the working scale, leaves the parameter unidentified.
    vague: float
    is_half_life: bool = False


def linear(unit: float, vague: float) -> Scale:
    """The parameter itself, in some unit."""
    return Scale(lambda value: value / unit, lambda working: working * unit, vague)


def half_lives(typical_age: float) -> Scale:
    """Passes smoothly from favouring the old, through no ageing at 0, to favouring the young."""
    return Scale(
        lambda half_life: math.asinh(typical_age / half_life),
        lambda working: typical_age / (math.sinh(working) or 1e-12),
        1.5,
        is_half_life=True,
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


UNIFORM = Family.only(laws.Uniform(), "uniform", "uniform")


def share(start: float, least: float = _LEAST_SHARE) -> Parameter:
    """A probability strictly between 0 and 1."""
    return Parameter(min(max(start, least), 1 - least), least, 1 - least, LOG_ODDS)


def _exponent(start: float) -> Parameter:
    return Parameter(start, -8.0, 8.0, linear(1.0, 2.0))


def preferential(degree: laws.Degree = "total") -> Family:
    """Weight (degree + offset) ** exponent."""
    kind = "degree" if degree == "total" else f"{degree}-degree"
    return Family(
        lambda exponent, offset: laws.Preferential(exponent, offset, degree),
        {"exponent": _exponent(0.5), "offset": Parameter(1.0, 0.0, 1e4, LOG_OF_ONE_MORE)},
        "preferential" if degree == "total" else f"preferential_{degree}",
        f"goes as ({kind} + {{offset}})^{{exponent}}",
    )


def ageing(typical_age: float) -> Family:
    """Weight that halves, or with a negative half-life doubles, at a steady pace."""
    limit, scale = _SHORTEST_HALF_LIFE, half_lives(typical_age)
    half_life = Parameter(2 * typical_age, -limit, limit, scale)
    words = "by a weight that {half_life}"
    return Family(laws.Ageing, {"half_life": half_life}, "ageing", words)


def age_power(oldest: int) -> Family:
    """Weight as a power of the age, in bins that widen geometrically."""
    ages = [0, 1]
    while ages[-1] * AGE_BIN_RATIO < oldest:
        ages.append(ages[-1] * AGE_BIN_RATIO)
    middles = np.array(ages) * np.sqrt(AGE_BIN_RATIO) + 1.0
    return Family(
        lambda age_exponent: laws.ByAge(tuple(ages), tuple(middles**age_exponent)),
        {"age_exponent": _exponent(-0.3)},
        "age_power",
        "goes as age^{age_exponent}",
    )


def age_bins(ages: Sequence[int]) -> Family:
    """A free weight from each of these ages on, relative to the first, which is 0."""
    return Family(
        lambda **weights: laws.ByAge(tuple(ages), (1.0, *weights.values())),
        _weights("age", ages[1:]),
        "age_bins",
    )


def degree_bins(degrees: Sequence[int], degree: laws.Degree = "total") -> Family:
    """A free weight from each of these degrees on, relative to the first, which is 0."""
    widths = [end - start for start, end in pairwise([*degrees, degrees[-1] + 1])]
    return Family(
        lambda **weights: laws.ByDegree(tuple(np.repeat([1.0, *weights.values()], widths)), degree),
        _weights("degree", degrees[1:]),
        "degree_bins",
    )


def _weights(of: str, starts: Sequence[int]) -> dict[str, Parameter]:
    return {f"weight_from_{of}_{start}": Parameter(1.0, 1e-9, 1e9, LOG) for start in starts}


def mixture(first: Family, second: Family) -> Family:
    """Two weight laws with a fitted share. Their parameters must have different names."""
    name = f"{second.name}_share"

    def law(**values: float) -> laws.Mixture:
        parts = (each.law(**{key: values[key] for key in each.free}) for each in (first, second))
        return laws.Mixture(tuple(parts), (1 - values[name], values[name]))

    words = f"{second.words} with probability {{{name}}}, else {first.words}"
    parameters = {**first.free, **second.free, name: share(0.4)}
    return Family(law, parameters, f"{first.name}+{second.name}", words)


def with_closure(base: Family, closure: str, start: float = 0.2) -> Family:
    """A choice closes a triangle with a fitted probability, and otherwise follows the base."""
    name = f"{closure}_share"

    def law(**values: float) -> laws.Mixture:
        closing = values.pop(name)
        rest = base.law(**values)
        rest = rest if isinstance(rest, laws.Mixture) else laws.Mixture((rest,), (1.0,))
        shares = (*((1 - closing) * part for part in rest.shares), closing)
        return laws.Mixture((*rest.laws, CLOSURES[closure]), shares)  # type: ignore[arg-type]

    return Family(
        law,
        {**base.free, name: share(start)},
        closure if base is UNIFORM else f"{base.name}+{closure}",
        f"{_CLOSURE_WORDS[closure]} with probability {{{name}}}, else {base.words}",
    )


def independent(start: float) -> Family:
    """Erdős-Rényi attachment."""
    words = "each node with probability {q} (Erdős-Rényi)"
    return Family(laws.Independent, {"q": share(start, 1e-12)}, "independent", words)


def barabasi_albert(links: int) -> Family:
    """Barabási-Albert attachment, which has nothing left to fit."""
    words = f"{links} links in proportion to degree (Barabási-Albert)"
    return Family.only(laws.BarabasiAlbert(links), "barabasi_albert", words)


def fixed(links: int) -> Family:
    """Always so many links."""
    return Family.only(laws.Fixed(links), "fixed", f"always {links}")


def poisson(mean: float) -> Family:
    """A Poisson number of links."""
    return Family(laws.Poisson, {"mean": _mean(mean)}, "poisson", "Poisson with mean {mean}")


def negative_binomial(mean: float, variance: float) -> Family:
    """A number of links that is more spread out than Poisson."""
    shape = Parameter(mean**2 / max(variance - mean, mean / 20, 1e-9) + 1e-4, 1e-4, 1e4, LOG)
    return Family(
        laws.NegativeBinomial,
        {"mean": _mean(mean), "shape": shape},
        "negative_binomial",
        "negative binomial with mean {mean} and shape {shape}",
    )


def _mean(start: float) -> Parameter:
    return Parameter(max(start, 1e-9), 1e-9, 0.99 * laws.MOST_LINKS, LOG)


def probability(name: str, start: float, words: str) -> Family:
    """A bare probability."""
    return Family(lambda **values: values[name], {name: share(start, 1e-9)}, name, words)
