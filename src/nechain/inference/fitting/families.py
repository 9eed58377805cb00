"""The standard families of laws."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from nechain.inference.fitting import parameters as scales
from nechain.inference.fitting.parameters import Family, Parameter
from nechain.models.chain import laws

UNIFORM = Family.only(laws.Uniform(), "uniform", "uniform")
CLOSURES = {"triadic": laws.Triadic(), "copying": laws.Copying()}

_CLOSURE_WORDS = {"triadic": "closes a triangle", "copying": "copies a neighbour's link"}
_LEAST_SHARE = 1e-6
_SHORTEST_HALF_LIFE = 0.05
AGE_BIN_RATIO = 3


def share(start: float, least: float = _LEAST_SHARE) -> Parameter:
    """A probability strictly between 0 and 1."""
    return Parameter(min(max(start, least), 1 - least), least, 1 - least, scales.LOG_ODDS)


def _exponent(start: float) -> Parameter:
    return Parameter(start, -8.0, 8.0, scales.linear(1.0, 2.0))


def preferential(degree: laws.Degree = "total") -> Family:
    """Weight (degree + offset) ** exponent."""
    kind = "degree" if degree == "total" else f"{degree}-degree"
    return Family(
        lambda exponent, offset: laws.Preferential(exponent, offset, degree),
        {"exponent": _exponent(0.5), "offset": Parameter(1.0, 0.0, 1e4, scales.LOG_OF_ONE_MORE)},
        "preferential" if degree == "total" else f"preferential_{degree}",
        f"goes as ({kind} + {{offset}})^{{exponent}}",
    )


def ageing(typical_age: float) -> Family:
    """Weight that halves, or with a negative half-life doubles, at a steady pace."""
    limit, scale = _SHORTEST_HALF_LIFE, scales.half_lives(typical_age)
    half_life = Parameter(2 * typical_age, -limit, limit, scale)
    words = "has a half-life of {half_life} steps of age"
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
    return {f"weight_from_{of}_{start}": Parameter(1.0, 1e-9, 1e9, scales.LOG) for start in starts}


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
    """A pick closes a triangle with a fitted probability, and otherwise follows the base."""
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
    shape = Parameter(mean**2 / max(variance - mean, mean / 20, 1e-9) + 1e-4, 1e-4, 1e4, scales.LOG)
    return Family(
        laws.NegativeBinomial,
        {"mean": _mean(mean), "shape": shape},
        "negative_binomial",
        "negative binomial with mean {mean} and shape {shape}",
    )


def _mean(start: float) -> Parameter:
    return Parameter(max(start, 1e-9), 1e-9, 0.99 * laws.MOST_LINKS, scales.LOG)


def chance(name: str, start: float, words: str) -> Family:
    """A bare probability."""
    return Family(lambda **values: values[name], {name: share(start, 1e-9)}, name, words)
