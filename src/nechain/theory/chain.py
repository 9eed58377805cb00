"""The chains that users hold: models with the paper's theory as methods."""

import os
from typing import Any

from numpy.typing import ArrayLike

from nechain.models.chain import files
from nechain.models.chain.definition import Definition, Timeline
from nechain.models.chain.laws import Independent
from nechain.models.chain.model import ChainModel, PhasedChain
from nechain.models.chain.schedule import Schedule


class Chain(ChainModel):
    """A Network Evolution Chain (Definition 2.2), with optional steps that change one edge."""


class ErdosRenyiChain(Chain):
    """Definition 6.1: independent links, uniform removal, and a schedule by size.

    Entry i of `add` and `remove` is for i + 1 nodes. `add` may instead be a whole Schedule.
    """

    def __init__(
        self,
        add: ArrayLike | Schedule,
        remove: ArrayLike = 0.0,
        q: float = 0.5,
        *,
        same: ArrayLike | None = None,
        rate: Any = None,
    ) -> None:
        schedule = add if isinstance(add, Schedule) else Schedule(add, remove, same=same)
        super().__init__(schedule, Independent(q), rate=rate)

    @property
    def q(self) -> float:
        """The probability of each link."""
        assert isinstance(self.attachment, Independent)
        return self.attachment.q


def as_public(model: Definition | Timeline) -> Chain | PhasedChain:
    """The same laws, in the class that offers the most for them."""
    if isinstance(model, Timeline):
        return PhasedChain(tuple(map(Chain.of, model.phases)), model.changes, model.period)
    schedule, attachment = model.schedule, model.attachment
    if (
        model.is_erdos_renyi
        and isinstance(schedule, Schedule)
        and isinstance(attachment, Independent)
    ):
        return ErdosRenyiChain(schedule, q=attachment.q, rate=model.rate)
    return Chain.of(model)


def load_model(path: str | os.PathLike[str]) -> Chain | PhasedChain:
    """Read a chain from a TOML model file."""
    return as_public(files.load(path))
