"""The definition of a chain: its schedule and laws, checked. `model` adds the methods to run it."""

from collections.abc import Iterator
from dataclasses import KW_ONLY, dataclass, fields
from itertools import pairwise
from typing import Any

import numpy as np

from nechain.models.chain import laws
from nechain.models.chain.laws import Attachment, Choice, EdgeRemoval, Law, NewEdge, Uniform
from nechain.models.chain.schedule import GraphSchedule, Schedule
from nechain.models.chain.transitions import ADD_EDGE, REMOVE_EDGE
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import ModelError

_UNIFORM, _ANY_NEW_EDGE = Uniform(), NewEdge()


@dataclass(frozen=True, repr=False, eq=False)
class ChainDefinition:
    """A schedule, and a law for each choice that its steps make."""

    schedule: Schedule | GraphSchedule
    attachment: Attachment
    removal: Choice = _UNIFORM
    _: KW_ONLY
    # In a directed chain, `attachment` gives the links that a new node sends, and this the links
    # that it receives.
    incoming: Attachment | None = None
    new_edge: NewEdge = _ANY_NEW_EDGE
    edge_removal: EdgeRemoval = _UNIFORM
    # The probability that an added node is one that left, chosen uniformly, if any has.
    returning: float = 0.0
    directed: bool = False
    multigraph: bool = False
    # Steps per unit of time, by size (the last holds for larger ones). None is discrete time.
    rate: Any = None

    def __post_init__(self) -> None:
        laws.require_kind("schedule", self.schedule, Schedule | GraphSchedule)
        laws.require_kind("attachment", self.attachment, Attachment)
        laws.require_kind("incoming", self.incoming, Attachment | None)
        laws.require_kind("removal", self.removal, Choice)
        laws.require_kind("new_edge", self.new_edge, NewEdge)
        laws.require_kind("edge_removal", self.edge_removal, EdgeRemoval)
        self._check_combination()
        if self.rate is not None:
            rates = np.atleast_1d(np.asarray(self.rate, np.float64))
            if rates.ndim > 1 or not len(rates) or not (np.isfinite(rates) & (rates > 0)).all():
                raise ModelError("rate must be a positive number, or a list of one for each size")
            if len(rates) > 1 and self.n_max not in (None, len(rates)):
                raise ModelError(f"rate has {len(rates)} entries, for {self.n_max} sizes")
            object.__setattr__(self, "rate", tuple(rates.tolist()))

    def _check_combination(self) -> None:
        if not 0 <= self.returning <= 1:
            raise ModelError(f"returning must be between 0 and 1, not {self.returning!r}")
        by_direction = any(getattr(law, "degree", "total") != "total" for law in self.all_laws())
        copies = any(isinstance(law, laws.Copying) for law in self.all_laws())
        if not self.directed and (self.incoming or by_direction or copies):
            raise ModelError("incoming, Copying, and in- or out-degrees need directed=True")
        for role, law in (("removal", self.removal), ("a new edge's source", self.new_edge.source)):
            if any(isinstance(part, laws.Triadic | laws.Copying) for part in law.parts()):
                raise ModelError(f"{role} has no triangle to close: leave out Triadic and Copying")
        if self.multigraph and isinstance(self.edge_removal, laws.Ageing | laws.ByAge):
            raise ModelError("parallel edges cannot be told apart, so they cannot leave by age")

    def all_laws(self) -> Iterator[Law]:
        """Every law, with those inside others."""
        for law in (self.attachment, self.incoming, self.removal, self.new_edge, self.edge_removal):
            yield from law.parts() if law else ()

    @property
    def n_max(self) -> int | None:
        """The largest size, or None without one."""
        return self.schedule.n_max if isinstance(self.schedule, Schedule) else None

    @property
    def has_edge_steps(self) -> bool:
        """Whether edges between standing nodes may come or go."""
        if isinstance(self.schedule, GraphSchedule):
            return True
        return bool(self.schedule.entries[:, [ADD_EDGE, REMOVE_EDGE]].any())

    @property
    def is_markov(self) -> bool:
        """Whether the next step depends on the graph alone, with its nodes in order of birth."""
        ages = any(isinstance(law, laws.Ageing | laws.ByAge) for law in self.all_laws())
        return not ages and self.returning == 0

    @property
    def is_erdos_renyi(self) -> bool:
        """Whether this is the paper's Definition 6.1."""
        paper_laws = isinstance(self.attachment, laws.Independent) and self.removal == _UNIFORM
        extended = self.has_edge_steps or self.directed or self.multigraph or self.returning > 0
        return paper_laws and not extended

    @property
    def calls_python(self) -> bool:
        """Whether a law is a function of the whole graph."""
        by_graph = any(isinstance(law, laws.OfGraph) for law in self.all_laws())
        return by_graph or isinstance(self.schedule, GraphSchedule)

    def rate_at(self, sizes: Ints) -> Floats:
        """The rate of steps at each of these sizes; 1 in discrete time."""
        rates: Floats = np.array(self.rate or (1.0,)).take(sizes - 1, mode="clip")
        return rates

    @property
    def timeline(self) -> PhasedDefinition:
        """This chain, for all time."""
        return PhasedDefinition((self,))

    def settings(self) -> dict[str, Any]:
        """The arguments that make this chain."""
        return {field.name: getattr(self, field.name) for field in fields(ChainDefinition)}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ChainDefinition) and self.settings() == other.settings()

    def __hash__(self) -> int:
        return hash(tuple(self.settings().values()))

    def __repr__(self) -> str:
        changed = [
            f"{field.name}={getattr(self, field.name)!r}"
            for field in fields(ChainDefinition)
            if getattr(self, field.name) != field.default
        ]
        return f"{type(self).__name__}({', '.join(changed)})"


@dataclass(frozen=True)
class PhasedDefinition:
    """Chains that take over from one another at the times `changes`, and repeat every `period`.

    A time is a history's own number, Unix seconds for dates, and the step in a simulation.
    """

    phases: tuple[ChainDefinition, ...]
    changes: tuple[float, ...] = ()
    period: float | None = None

    def __post_init__(self) -> None:
        object.__setattr__(self, "phases", tuple(self.phases))
        object.__setattr__(self, "changes", tuple(float(time) for time in self.changes))
        bounds = (0, *self.changes, self.period) if self.period is not None else self.changes
        if len(self.changes) != len(self.phases) - 1:
            raise ModelError("there must be one time of change between each two phases")
        if not np.isfinite(bounds).all() or any(start >= end for start, end in pairwise(bounds)):
            raise ModelError("the times of change must rise, and lie inside the period if given")
        if len({(phase.directed, phase.multigraph) for phase in self.phases}) > 1:
            raise ModelError("the phases must agree on directed and multigraph")
        if self.changes and any(phase.rate for phase in self.phases):
            raise ModelError(
                "a chain with phases runs in discrete time, so they cannot have a rate"
            )

    @property
    def timeline(self) -> PhasedDefinition:
        """Itself, so that a chain with or without phases is run the same way."""
        return self

    @property
    def directed(self) -> bool:
        """Whether edges have a direction."""
        return self.phases[0].directed

    @property
    def multigraph(self) -> bool:
        """Whether edges may be parallel."""
        return self.phases[0].multigraph

    @property
    def calls_python(self) -> bool:
        """Whether a law is a function of the whole graph."""
        return any(phase.calls_python for phase in self.phases)

    def phase_at(self, times: Any) -> Ints:
        """The phase in force at each time."""
        times = as_numbers(times)
        phases: Ints = np.searchsorted(
            self.changes, times % self.period if self.period else times, "right"
        )
        return phases


def as_numbers(times: Any) -> Any:
    """Times as a timeline counts them: dates in Unix seconds, and numbers as they are."""
    if times.dtype.kind == "M":
        return (times - np.datetime64(0, "s")) / np.timedelta64(1, "s")
    return times
