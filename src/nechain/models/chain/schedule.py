"""Schedules: how likely each kind of step is."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from nechain.models.chain.transitions import ADD_NODE, REMOVE_NODE, SAME
from nechain.support.arrays import Flags, Floats, Ints
from nechain.support.errors import ModelError, TooLargeError
from nechain.support.seeds import settle_seed

# The columns of a schedule's table, in the order of the kinds of transition.
STEP_NAMES = ("same", "add", "remove", "add_edge", "remove_edge")
LARGEST_SIZE = 10_000_000
LARGEST_EDGE_EXPONENT = 10
_SUM_TOLERANCE = 1e-9


class Schedule:
    """The probability of each kind of step, by the number of nodes. Entry i is for i + 1 nodes.

    `same` is what the others leave; if given, it is checked. With `sizes`, which rise from 1, the
    entries are for those sizes, and the sizes between are interpolated linearly.

    As in the paper, the largest size cannot add and one node cannot be removed. `unbounded` lifts
    the first rule: the last entry then holds for all larger sizes. `may_empty` lifts the second: an
    empty graph then gains a node or stays the same, at even odds.

    With a positive `edge_exponent` g, the steps that keep the size depend on the number of edges m.
    They share their total probability in proportion to

        same,    add_edge * (1 - density) ** g,    remove_edge * (m / edge_scale) ** g,

    and a step that the graph does not allow gets none. The density is m over the most edges that
    the nodes can have, and 0 in a multigraph. Pairs that switch independently have g = 1.
    """

    def __init__(
        self,
        add: ArrayLike,
        remove: ArrayLike,
        *,
        same: ArrayLike | None = None,
        add_edge: ArrayLike = 0.0,
        remove_edge: ArrayLike = 0.0,
        sizes: ArrayLike | None = None,
        unbounded: bool = False,
        may_empty: bool = False,
        edge_exponent: float = 0.0,
        edge_scale: float = 1.0,
        seed: int | None = None,
    ) -> None:
        given = {"add": add, "remove": remove, "add_edge": add_edge, "remove_edge": remove_edge}
        count = len(np.atleast_1d(_numbers("add", add)))
        self.sizes = _checked_sizes(sizes, count)
        self.entries = step_probabilities(given, same, self.sizes)
        self.unbounded, self.may_empty, self.seed = unbounded, may_empty, seed
        self.edge_exponent, self.edge_scale = float(edge_exponent), float(edge_scale)
        if not 0 <= self.edge_exponent <= LARGEST_EDGE_EXPONENT:
            raise ModelError(
                f"edge_exponent must be from 0 to {LARGEST_EDGE_EXPONENT}, not {edge_exponent!r}"
            )
        if not 1e-6 <= self.edge_scale <= 1e12:
            raise ModelError(f"edge_scale must be between 1e-6 and 1e12, not {edge_scale!r}")
        if self.entries[0, REMOVE_NODE] > 0 and not may_empty:
            raise ModelError("remove must be 0 at size 1, since the last node cannot leave")
        if self.entries[-1, ADD_NODE] > 0 and not unbounded:
            raise ModelError(
                f"add must be 0 at the largest size, {self.sizes[-1]}, unless the schedule is "
                "unbounded"
            )

    @classmethod
    def of_size(
        cls,
        n_max: int,
        add: Callable[[int], float] | float,
        remove: Callable[[int], float] | float,
        *,
        add_edge: Callable[[int], float] | float = 0.0,
        remove_edge: Callable[[int], float] | float = 0.0,
    ) -> Self:
        """Tabulate functions of the size, or constants. add(n_max) and remove(1) are set to 0."""
        sizes = _checked_sizes(None, n_max).tolist()
        adds, removes, new_edges, lost_edges = (
            [law(size) for size in sizes] if callable(law) else [law] * n_max
            for law in (add, remove, add_edge, remove_edge)
        )
        adds[-1] = removes[0] = 0.0
        return cls(adds, removes, add_edge=new_edges, remove_edge=lost_edges)

    @classmethod
    def constant(
        cls,
        add: float = 1.0,
        remove: float = 0.0,
        *,
        add_edge: float = 0.0,
        remove_edge: float = 0.0,
    ) -> Self:
        """The same at every size, without a largest one. By default, pure growth."""
        return cls(
            [add, add], [0.0, remove], add_edge=add_edge, remove_edge=remove_edge, unbounded=True
        )

    @classmethod
    def random(cls, n_max: int, *, seed: int | None = None) -> Self:
        """Cut [0, 1] at uniform points for each size, as in section 7.1 of the paper."""
        seed = settle_seed(seed)
        shares = np.random.default_rng(seed).exponential(size=(len(_checked_sizes(None, n_max)), 3))
        shares[-1, ADD_NODE] = shares[0, REMOVE_NODE] = 0.0
        shares /= shares.sum(axis=1, keepdims=True)
        return cls(shares[:, ADD_NODE], shares[:, REMOVE_NODE], seed=seed)

    @property
    def n_max(self) -> int | None:
        """The largest size, or None without one."""
        return None if self.unbounded else int(self.sizes[-1])

    @cached_property
    def table(self) -> Floats:
        """Row i is for i + 1 nodes, up to the last entry's size. The columns are STEP_NAMES."""
        if len(self.sizes) == self.sizes[-1]:
            return self.entries
        # Written out, because np.interp may round differently from one processor to another.
        every = np.arange(1, self.sizes[-1] + 1)
        upper = np.searchsorted(self.sizes, every).clip(1)
        start, end = self.sizes[upper - 1], self.sizes[upper]
        along = ((every - start) / (end - start))[:, None]
        table: Floats = self.entries[upper - 1] * (1.0 - along) + self.entries[upper] * along
        return table

    @property
    def add(self) -> Floats:
        """The probability of adding a node, by size: the paper's a."""
        return self.table[:, ADD_NODE]

    @property
    def remove(self) -> Floats:
        """The probability of removing a node, by size: the paper's r."""
        return self.table[:, REMOVE_NODE]

    @property
    def same(self) -> Floats:
        """The probability of no change, by size, before the edges have a say: the paper's s."""
        return self.table[:, SAME]

    @cached_property
    def resizes(self) -> Flags:
        """Row n says whether n nodes can gain one, and lose one. The last holds for larger n."""
        possible = self.table[:, [ADD_NODE, REMOVE_NODE]] > 0
        return np.vstack([[True, False], possible, possible[-1] | [False, not self.unbounded]])

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Schedule)
            and (self.unbounded, self.may_empty) == (other.unbounded, other.may_empty)
            and (self.edge_exponent, self.edge_scale) == (other.edge_exponent, other.edge_scale)
            and np.array_equal(self.table, other.table)
        )

    def __hash__(self) -> int:
        return hash(self.table.tobytes())

    def __repr__(self) -> str:
        shown = [
            f"{name}={np.array2string(column, precision=3, threshold=8, separator=', ')}"
            for name, column in zip(STEP_NAMES[1:], self.entries.T[1:], strict=True)
            if column.any()
        ]
        if self.edge_exponent:
            shown += [
                f"edge_exponent={self.edge_exponent:.3g}",
                f"edge_scale={self.edge_scale:.3g}",
            ]
        return f"Schedule({', '.join([*shown, f'n_max={self.n_max}'])})"


@dataclass(frozen=True)
class GraphSchedule:
    """A schedule from a function of the whole NetworkX graph, called before every step.

    It returns a mapping with any of add, remove, add_edge and remove_edge; the rest is `same`. A
    chain with it cannot be saved or used to compress.
    """

    function: Callable[[Any], Mapping[str, float]]


def step_probabilities(
    given: Mapping[str, ArrayLike], same: ArrayLike | None, sizes: Ints
) -> Floats:
    """A checked table with a row for each size and the columns STEP_NAMES."""
    table = np.zeros((len(sizes), len(STEP_NAMES)))
    for name, values in given.items():
        if name not in STEP_NAMES[1:]:
            raise ModelError(f"{name!r} is not one of the steps {', '.join(STEP_NAMES[1:])}")
        table[:, STEP_NAMES.index(name)] = _probabilities(name, values, sizes)
    changing = ((table[:, 1] + table[:, 2]) + table[:, 3]) + table[:, 4]
    rest = (1.0 - changing).clip(0.0)
    total = changing + (rest if same is None else _probabilities("same", same, sizes))
    for row in np.flatnonzero(abs(total - 1.0) > _SUM_TOLERANCE)[:1]:
        raise ModelError(
            f"the steps' probabilities at size {sizes[row]} sum to {total[row]:.10g}, not 1"
        )
    table[:, SAME] = np.where(rest < 1e-15, 0.0, rest)
    table.setflags(write=False)
    return table


def _probabilities(name: str, values: ArrayLike, sizes: Ints) -> Floats:
    numbers = _numbers(name, values)
    if numbers.ndim and len(numbers) != len(sizes):
        raise ModelError(f"{name} has {len(numbers)} entries, but add has {len(sizes)}")
    column = np.broadcast_to(numbers, len(sizes))
    for row in np.flatnonzero(~((column >= 0) & (column <= 1)))[:1]:
        raise ModelError(f"{name} at size {sizes[row]} is {column[row]:g}, not a probability")
    return column


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        numbers = np.asarray(values, np.float64)
    except TypeError, ValueError:
        numbers = None
    if numbers is None or numbers.ndim > 1:
        raise ModelError(f"{name} must be a list of numbers, one for each size")
    return numbers


def _checked_sizes(sizes: ArrayLike | None, count: int) -> Ints:
    if count < 1:
        raise ModelError("a schedule needs at least one size")
    given = None if sizes is None else _numbers("sizes", sizes)
    if (count if given is None else given.max(initial=0)) > LARGEST_SIZE:
        raise TooLargeError(f"a schedule holds at most {LARGEST_SIZE:,} sizes; make it unbounded")
    if given is None:
        return np.arange(1, count + 1)
    whole = given.shape == (count,) and (given % 1 == 0).all()
    if not whole or given[0] != 1 or (np.diff(given) <= 0).any():
        raise ModelError("sizes must be whole numbers that rise from 1, one for each entry of add")
    return given.astype(np.int64)
