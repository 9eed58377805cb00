"""The cost of a history as the sequence of relabelled graphs of Definition 6.1."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.models.chain import laws
from nechain.models.chain.definition import Definition
from nechain.models.chain.moves import to_table
from nechain.models.chain.replay import Replay
from nechain.models.chain.scoring import ChainScore
from nechain.support.arrays import Floats
from nechain.support.errors import InputError, ModelError
from nechain.theory.entropy.relabelling import equivalent_deletions


@dataclass(frozen=True, eq=False, repr=False)
class GraphScore(ChainScore):
    """Its `bits` are those of the events, less `relabelling`. The other parts are the events'."""

    relabelling: Floats

    def to_frame(self) -> pl.DataFrame:
        """A row for each step after the first."""
        return super().to_frame().with_columns(relabelling=self.relabelling)


def score_graphs(chain: Definition, history: History) -> GraphScore:
    """Score the events, and give back what only told equivalent deletions apart."""
    events = ChainScore.of(chain, Replay.of(history))
    saved = relabelling_bits(chain, events.replay)
    return GraphScore(chain, events.replay, events.bits - saved, saved)


def relabelling_bits(chain: Definition, replay: Replay) -> Floats:
    """By step: log2 of the number of deletions that leave the same graph.

    Such nodes have one degree, so a law that looks only at degrees makes them equally likely.
    """
    by_function = any(isinstance(law, laws.OfGraph) for law in chain.removal.parts())
    if chain.directed or chain.multigraph or by_function or not chain.is_markov:
        raise ModelError(
            "relabelled graphs are scored only for an undirected chain of simple graphs, without "
            "memory, whose removal is uniform or goes by degree"
        )
    if replay.is_net_change:
        raise InputError("relabelled graphs need a history in which each step is a single move")
    table = to_table([replay.opening, replay.moves], directed=False)
    if (table.source == table.target).any():
        raise InputError("relabelled graphs need a history without loops")
    counts = np.append(equivalent_deletions(table, replay.history.nodes), 1)
    starts = table.offsets[len(replay.opening.kind) :]
    return replay.by_step(np.log2(counts[starts[:-1]]) * (np.diff(starts) > 0))
