"""Chains that run: simulate, score, code and save."""

import os
from typing import Any, Self

from nechain.history.history import History
from nechain.models.chain import files
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.process import ChainProcess
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore
from nechain.models.chain.simulation import Simulation, Start


class _Runnable:
    """What a chain does, with or without phases."""

    def simulate(
        self: Any,
        steps: int | None = None,
        *,
        seed: int | None = None,
        start: Start = 1,
        until: float | None = None,
    ) -> History:
        """Draw a history of so many steps, or up to the time `until`. Step 0 is the start graph.

        `start` is a NetworkX graph, a History to go on from, or a size, to which the chain's own
        attachment grows a graph (G(n, q) for independent links). Without a seed, one is drawn and
        kept as ``history.seed``.
        """
        return Simulation(self, seed=seed, start=start).history(steps, until=until)

    def score(self: Any, history: History) -> ChainScore:
        """The bits that each step after the first costs under this chain."""
        return ChainScore.of(self, Replay.of(history))

    def process(self: Any) -> ChainProcess:
        """A fresh run that writes and reads steps under this chain."""
        return ChainProcess(self)

    def save(self: Any, path: str | os.PathLike[str]) -> None:
        """Write this chain as a TOML model file."""
        files.save(self, path)


class ChainModel(ChainDefinition, _Runnable):
    """A Network Evolution Chain, without its theory."""

    @classmethod
    def of(cls, definition: ChainDefinition, **changes: Any) -> Self:
        """A chain of this class with another's laws, some of them replaced."""
        return cls(**definition.settings() | changes)


class PhasedChain(PhasedDefinition, _Runnable):
    """Chains that take over from one another: ``PhasedChain([calm, busy], changes=[5000])``.

    With `period`, the phases repeat and `changes` lie inside it. A time is a history's own number,
    Unix seconds for dates, and the step in a simulation.
    """
