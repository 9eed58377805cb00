"""Surprise tables of a history in time order that is too large to hold."""

from collections.abc import Iterable, Iterator
from itertools import chain

import polars as pl

from nechain.formats.tables.layout import Layout
from nechain.formats.tables.table import Table
from nechain.inference.surprise import Model, SurpriseTables
from nechain.inference.watching.chain_scorer import LiveChainScorer
from nechain.inference.watching.gathering import Gatherer
from nechain.inference.watching.scorer import LiveScorer, Shape
from nechain.models.adaptive.model import Adaptive
from nechain.support.errors import InputError


def live_scorer(layout: Layout, model: Model) -> LiveScorer | LiveChainScorer:
    """What scores a table of contacts or events, batch by batch."""
    shape = Shape(layout.kind, layout.directed is not False, layout.multigraph)
    if isinstance(model, Adaptive):
        return LiveScorer(shape, model, strict=layout.strict)
    return LiveChainScorer(shape, model, strict=layout.strict)


def scored_pieces(
    scorer: LiveScorer | LiveChainScorer, tables: Iterable[Table]
) -> Iterator[SurpriseTables]:
    """Score the batches of one table, a run of whole steps at a time."""
    gatherer = Gatherer()
    for table in chain(tables, [None]):
        if table is None:
            gatherer.close()
        elif not (late := gatherer.add(table.events())).is_empty():
            raise InputError(
                f"{table.name}, row {late['row'][0]}: its time is before that of the rows above; "
                "a table this long must be in time order"
            )
        if (rows := gatherer.take()) is not None:
            yield scorer.score(rows)


def joined_windows(pieces: Iterable[pl.DataFrame]) -> Iterator[pl.DataFrame]:
    """Tables of windows, with each window that two pieces share summed into one row."""
    held: list[pl.DataFrame] = []
    for piece in pieces:
        summed = _summed([*held, piece], "time")
        held = [summed[-1:]]
        yield summed[:-1]
    yield from held


def joined_nodes(pieces: Iterable[pl.DataFrame]) -> pl.DataFrame:
    """Tables of nodes as one."""
    held: list[pl.DataFrame] = []
    for piece in pieces:
        held.append(piece)
        if sum(map(len, held)) > 2 * len(held[0]):
            held = [_summed(held, "node")]
    return _summed(held, "node").sort("bits", descending=True, maintain_order=True)


def _summed(parts: list[pl.DataFrame], key: str) -> pl.DataFrame:
    return pl.concat(parts, how="vertical_relaxed").group_by(key, maintain_order=True).sum()
