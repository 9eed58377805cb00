"""The spells of chosen pairs: from when to when each was an edge."""

from collections.abc import Sequence

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.spans import merged
from nechain.history.times import to_series
from nechain.support.errors import InputError
from nechain.support.wording import quoted


def pair_spells(history: History, pairs: Sequence[tuple[str, str]] = ()) -> pl.DataFrame:
    """A row of source, target, start and end for each spell; without `pairs`, of every pair.

    The edge is there from its start to just before its end, which is null if it outlasts the
    history. A contact is an edge for its lifetime. Parallel edges have a row each.
    """
    history = history.topology()
    if pairs:
        nodes = {label for pair in pairs for label in pair}
        if unknown := nodes.difference(history.labels.cast(pl.String)):
            raise InputError(f"there is no node {quoted(min(unknown))}")
        # The lifetime is fixed first, since a few nodes may not show how contacts were sampled.
        history = history.with_lifetime(history.contact_lifetime).subset(nodes)
    history = history.as_changes()
    edges = history.lifespans.edges.oriented(history.directed)._replace(data_row=None)
    edges = edges.lasting() if history.multigraph else merged(edges)
    times = to_series(history.times, history.zoned).extend_constant(None, 1)
    labels = history.labels.cast(pl.String)
    order = np.argsort(edges.start, kind="stable")
    ends = {"source": labels.gather(edges.source), "target": labels.gather(edges.target)}
    spells = pl.DataFrame(ends | {"start": times[edges.start], "end": times[edges.end]})[order]
    if not pairs:
        return spells
    wanted = pl.DataFrame(pairs, ["source", "target"], orient="row").unique(maintain_order=True)
    if not history.directed:
        turned = spells.filter(pl.col("source") != pl.col("target"))
        spells = pl.concat([spells, turned.with_columns(source="target", target="source")])
    return wanted.join(spells, on=["source", "target"], maintain_order="left_right")
