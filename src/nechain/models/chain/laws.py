"""The laws that a chain is made of. They are plain values, and model files mirror them.

A *choice* says how likely each node is to be chosen: as a link, to leave, or as an end of a new
edge. A *count* says how many links a new node makes. An *attachment* gives a new node's whole set
of links. Ages are in steps of the chain.
"""

import math
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from itertools import pairwise
from typing import Any, Literal, Self

import msgspec
import numpy as np

from nechain.support.errors import ModelError

type Degree = Literal["total", "in", "out"]

MOST_LINKS = 100_000
_SUM_TOLERANCE = 1e-9
_LARGEST_WEIGHT = 1e100


class Law(msgspec.Struct, frozen=True, tag_field="law", forbid_unknown_fields=True):
    """The root of all laws."""

    def parts(self) -> Iterator[Law]:
        """This law and every law inside it."""
        yield self
        for value in msgspec.structs.astuple(self):
            for inner in value if isinstance(value, tuple) else (value,):
                if isinstance(inner, Law):
                    yield from inner.parts()

    def _require(self, name: str, holds: Callable[[Any], bool], wording: str) -> None:
        """Check a number, and store it as a plain Python one."""
        value = getattr(self, name)
        if not isinstance(value, int | float | np.integer | np.floating) or not holds(value):
            raise ModelError(f"{name} must be {wording}, not {value!r}")
        msgspec.structs.force_setattr(self, name, np.asarray(value).item())

    def _require_weights(self, name: str, *, zero_allowed: bool = False) -> None:
        values = np.asarray(getattr(self, name), float)
        least = 0.0 if zero_allowed else 1 / _LARGEST_WEIGHT
        fine = (values >= least) & (values <= _LARGEST_WEIGHT)
        if values.ndim != 1 or not fine.all() or not values.any():
            wording = "numbers from 0 up, not all 0" if zero_allowed else "positive numbers"
            raise ModelError(f"{name} of {type(self).__name__} must be a list of {wording}")
        msgspec.structs.force_setattr(self, name, tuple(values.tolist()))

    def _require_count(self, name: str) -> None:
        wording = f"a whole number from 0 to {MOST_LINKS:,}"
        self._require(name, lambda value: 0 <= value <= MOST_LINKS and value % 1 == 0, wording)
        msgspec.structs.force_setattr(self, name, int(getattr(self, name)))

    def _require_mean(self) -> None:
        wording = f"above 0 and at most {MOST_LINKS:,}"
        self._require("mean", lambda value: 0 < value <= MOST_LINKS, wording)


class Uniform(Law, frozen=True, tag="uniform"):
    """Every candidate is equally likely."""


class Preferential(Law, frozen=True, tag="preferential"):
    """Weight ``(degree + offset) ** exponent``. A negative exponent favours small degrees."""

    exponent: float = 1.0
    offset: float = 1.0
    degree: Degree = "total"

    def __post_init__(self) -> None:
        self._require("exponent", lambda value: abs(value) <= 10, "between -10 and 10")
        self._require("offset", lambda value: 0 <= value <= 1e9, "between 0 and 1e9")


class ByDegree(Law, frozen=True, tag="by_degree"):
    """Weight ``weights[degree]``; the last entry holds for all larger degrees."""

    weights: tuple[float, ...]
    degree: Degree = "total"

    def __post_init__(self) -> None:
        self._require_weights("weights")

    @classmethod
    def of(
        cls, weight: Callable[[int], float], *, up_to: int = 10_000, degree: Degree = "total"
    ) -> Self:
        """Tabulate a function of the degree."""
        return cls(tuple(weight(value) for value in range(up_to + 1)), degree)


class Ageing(Law, frozen=True, tag="ageing"):
    """Weight halves every `half_life` steps of age; a negative half-life favours the old."""

    half_life: float

    def __post_init__(self) -> None:
        self._require("half_life", lambda value: abs(value) >= 0.01, "at least 0.01 in size")


class ByAge(Law, frozen=True, tag="by_age"):
    """Weight ``weights[i]`` from age ``ages[i]`` up to the next. The first age is 0."""

    ages: tuple[int, ...]
    weights: tuple[float, ...]

    def __post_init__(self) -> None:
        self._require_weights("weights")
        ages = tuple(int(age) for age in self.ages)
        rising = all(earlier < later < 2**62 for earlier, later in pairwise(ages))
        if len(ages) != len(self.weights) or ages[0] != 0 or not rising:
            raise ModelError("ages must rise from 0, with one for each weight")
        msgspec.structs.force_setattr(self, "ages", ages)

    @classmethod
    def of(cls, weight: Callable[[int], float], *, up_to: int = 1_000_000) -> Self:
        """Tabulate a function of the age: exactly to age 16, then in bins an eighth wide."""
        ages = [0]
        while ages[-1] < up_to:
            ages.append(ages[-1] + max(ages[-1] // 8, 1))
        middles = [(start + end - 1) // 2 for start, end in pairwise([*ages, ages[-1] + 1])]
        return cls(tuple(ages), tuple(weight(age) for age in middles))


class OfGraph(Law, frozen=True, tag="of_graph"):
    """Weights from a function of the whole NetworkX graph, which returns one for each node.

    It is called before every step, uncompiled. A chain with it cannot be saved or used to compress.
    """

    function: Callable[[Any], Mapping[Hashable, float]]


Weight = Uniform | Preferential | ByDegree | Ageing | ByAge | OfGraph


class Triadic(Law, frozen=True, tag="triadic"):
    """Close a triangle: weight by the neighbours shared with the node that is choosing.

    For a new node these are the links that it has made so far. It is only ever part of a Mixture,
    whose other laws take its share when there is no triangle to close.
    """


class Copying(Law, frozen=True, tag="copying"):
    """Like Triadic, but only along the direction of edges: cite what one's references cite."""


class Mixture(Law, frozen=True, tag="mixture"):
    """Each choice follows ``laws[i]`` with probability ``shares[i]``."""

    laws: tuple[Weight | Triadic | Copying, ...]
    shares: tuple[float, ...]

    def __post_init__(self) -> None:
        self._require_weights("shares", zero_allowed=True)
        msgspec.structs.force_setattr(self, "laws", tuple(self.laws))
        if len(self.laws) != len(self.shares) or abs(math.fsum(self.shares) - 1) > _SUM_TOLERANCE:
            raise ModelError("a mixture needs one share for each law, and the shares must sum to 1")
        if not all(isinstance(law, Weight | Triadic | Copying) for law in self.laws):
            raise ModelError("a mixture is made of choice laws, and cannot hold another mixture")
        if sum(isinstance(law, Triadic | Copying) for law in self.laws) > 1:
            raise ModelError("a mixture can hold Triadic or Copying only once")
        pairs = zip(self.laws, self.shares, strict=True)
        if not any(share > 0 and isinstance(law, Weight) for law, share in pairs):
            raise ModelError("Triadic and Copying need another law beside them, with a share")


Choice = Weight | Mixture


class Fixed(Law, frozen=True, tag="fixed"):
    """Always so many links."""

    links: int

    def __post_init__(self) -> None:
        self._require_count("links")


class Poisson(Law, frozen=True, tag="poisson"):
    """A Poisson number of links."""

    mean: float

    def __post_init__(self) -> None:
        self._require_mean()


class NegativeBinomial(Law, frozen=True, tag="negative_binomial"):
    """A number of links with variance ``mean + mean**2 / shape``. Shape 1 is geometric."""

    mean: float
    shape: float = 1.0

    def __post_init__(self) -> None:
        self._require_mean()
        self._require("shape", lambda value: 1e-6 <= value <= 1e9, "between 1e-6 and 1e9")


class Counts(Law, frozen=True, tag="counts"):
    """k links in proportion to ``weights[k]``. Past them, each weight is `tail` times the last."""

    weights: tuple[float, ...]
    tail: float = 0.0

    def __post_init__(self) -> None:
        self._require_weights("weights", zero_allowed=True)
        self._require("tail", lambda value: 0 <= value < 1, "at least 0 and below 1")
        if self.tail and not self.weights[-1]:
            raise ModelError("Counts with a tail must end with a positive weight")


Count = Fixed | Poisson | NegativeBinomial | Counts


class Independent(Law, frozen=True, tag="independent"):
    """Erdős-Rényi attachment: a link to each standing node with probability q."""

    q: float

    def __post_init__(self) -> None:
        self._require("q", lambda value: 0 < value < 1, "strictly between 0 and 1")


class Attach(Law, frozen=True, tag="attach"):
    """A number of links, cut to the number of nodes, and then a set of that many nodes."""

    links: Count
    to: Choice = Uniform()

    def __post_init__(self) -> None:
        require_kind("links", self.links, Count)
        require_kind("to", self.to, Choice)


class BarabasiAlbert(Law, frozen=True, tag="barabasi_albert"):
    """So many links, drawn one after another in proportion to degree, without repeats."""

    links: int

    def __post_init__(self) -> None:
        self._require_count("links")


Attachment = Independent | Attach | BarabasiAlbert


class NewEdge(Law, frozen=True, tag="new_edge"):
    """The add-edge step: a source among nodes that can take an edge, then a target that it lacks.

    With probability `loops` the edge is a loop instead, on a node chosen uniformly.
    """

    source: Choice = Uniform()
    target: Choice = Uniform()
    loops: float = 0.0

    def __post_init__(self) -> None:
        require_kind("source", self.source, Choice)
        require_kind("target", self.target, Choice)
        self._require("loops", lambda value: 0 <= value <= 1, "between 0 and 1")


# By degree, a node that has an edge is chosen by its weight, and then one of its edges uniformly.
# By age, the age is the edge's own.
EdgeRemoval = Uniform | Preferential | ByDegree | Ageing | ByAge


def require_kind(role: str, law: object, kinds: Any) -> None:
    """Refuse a law that cannot play this role."""
    if not isinstance(law, kinds):
        allowed: Sequence[type] = getattr(kinds, "__args__", [kinds])
        names = ", ".join(kind.__name__ for kind in allowed)
        raise ModelError(f"{role} must be one of {names}; not {law!r}")
