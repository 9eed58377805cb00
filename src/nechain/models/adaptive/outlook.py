"""What the adaptive model expects after the end of a history."""

from dataclasses import replace
from functools import cached_property
from numbers import Integral

import numpy as np
import polars as pl

from nechain.history.content import Stored
from nechain.history.history import History
from nechain.history.labels import in_order_seen
from nechain.history.state import LiveGraph
from nechain.history.table import EventTable, joined
from nechain.models.adaptive.settings import AdaptiveProcess, AdaptiveSettings
from nechain.support.errors import InputError
from nechain.support.seeds import settle_seed


class Outlook:
    """A settled model that has read a history. Asking it changes nothing, so it can be reused."""

    def __init__(self, model: AdaptiveSettings, history: History) -> None:
        if history.events == 0:
            raise InputError("the adaptive model cannot go on from a history without events")
        self.model, self.history = model, history

    @cached_property
    def process(self) -> AdaptiveProcess:
        """The process at the end of the history. Draw from a `copy` of it."""
        history = self.history
        process = self.model.process(directed=history.directed, multigraph=history.multigraph)
        process.write(self.model.steps(history))
        return process

    def simulate(self, steps: int, *, seed: int | None = None, whole: bool = False) -> History:
        """Draw so many steps more. New nodes get labels that the history does not use.

        The result begins with the last graph or the last contacts, or with the `whole` history.
        """
        if not isinstance(steps, Integral) or steps < 0:
            raise InputError(f"the number of steps is a whole number from 0 up, not {steps!r}")
        history, seed = self.history, settle_seed(seed)
        drawn = self.process.copy().draw(int(steps), seed)
        table = joined([history.net().table if whole else self._last_step, drawn.table])
        times = self.model.settled_grid.times(drawn.stamps)
        times = np.concatenate([history.times if whole else history.times[-1:], times])
        nodes = int(max(table.source.max(initial=0), table.target.max(initial=0))) + 1
        table, labels = in_order_seen(table, _with_new_labels(history.labels, nodes))
        return replace(history, content=Stored(table, times, labels), seed=seed, notes=())

    @cached_property
    def _last_step(self) -> EventTable:
        history, table = self.history, self.history.net().table
        if table.only_contacts():
            return table.between(table.step_count - 1, table.step_count)
        graph = LiveGraph(directed=history.directed, multigraph=history.multigraph)
        graph.feed(table)
        return graph.restated()

    def __repr__(self) -> str:
        return f"Outlook(after {self.history.format_time(self.history.end)})"


def _with_new_labels(labels: pl.Series, count: int) -> pl.Series:
    """At least so many labels: the next integers, or else new-1, new-2 and so on."""
    more = max(count - len(labels), 0)
    if labels.dtype.is_integer() and (highest := int(labels.to_numpy().max())) + more < 2**63:
        return pl.concat([labels.cast(pl.Int64), pl.Series(highest + 1 + np.arange(more))])
    labels = labels.cast(pl.String)
    taken = labels.filter(labels.str.starts_with("new-"))
    fresh = "new-" + pl.int_range(1, more + len(taken) + 1, eager=True).cast(pl.String)
    return pl.concat([labels, fresh.filter(~fresh.is_in(taken.implode())).head(more)])
