"""`Outlook`: the likely events, partners and departures at the end of a history."""

from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from nechain.history.building.frames import labelled
from nechain.history.events import (
    ADD_EDGE,
    ADD_NODE,
    CONTACT,
    EVENT_NAMES,
    REMOVE_EDGE,
    REMOVE_NODE,
    EventTable,
    oriented,
)
from nechain.history.history import History
from nechain.history.times import to_series
from nechain.models.adaptive.continuations import Continuations, last_step, lasting_part
from nechain.models.adaptive.settings import AdaptiveProcess, AdaptiveSettings
from nechain.models.adaptive.ticks.process import TickProcess
from nechain.models.score import Score
from nechain.support.arrays import Codes, Flags, Floats, Ints
from nechain.support.errors import InputError
from nechain.support.parallel import run_each
from nechain.support.seeds import settle_seed
lazy from nechain.models.link_prediction.inputs import checked_count
lazy from nechain.models.link_prediction.predictor import LinkPredictor

_ENDS = ("source", "target")
_SCHEMA = pl.Schema(
    {"event": pl.UInt8, "source": pl.Int32, "target": pl.Int32, "probability": pl.Float64}
)
# The likeliest pairs are sought among the targets of the likeliest sources, a few at a time.
_MOST_SOURCES_TRIED, _SOURCES_AT_ONCE = 256, 8
# Pairs that the model of ticks watches are dropped from the list, so it is longer than is wanted.
_SPARE_PAIRS = 100


class Outlook:
    """A settled model at the end of a history, which it reads once, when first asked."""

    def __init__(self, model: AdaptiveSettings, history: History) -> None:
        self.model, self.history = model, history

    @property
    def score(self) -> Score:
        """The code lengths of the history itself."""
        return self._reading[1]

    def partners(self, node: object, count: int = 10) -> pl.DataFrame:
        """The known nodes that a node is most likely to contact or link to next.

        Columns: target, and probability, given that the node is the next source.
        """
        code = self.history.labels.cast(pl.String).index_of(str(node))
        if code is None:
            raise InputError(f"the history has no node {node!r}")
        pairs = self._likeliest_from(np.array([code], np.int32), np.ones(1), checked_count(count))
        return self._ranked(pairs, count).select("target", "probability")

    def events(self, count: int = 10) -> pl.DataFrame:
        """The most likely next events among known nodes: event, source, target, probability.

        For messages, the probability is that of being the next contact. For samples and states, it
        is that of happening in the next step.
        """
        if self.model.stream == "messages":
            return self._ranked(self._likeliest_pairs(checked_count(count)), count)
        # Two models answer this, and each has the whole history to read.
        jobs: list[Any] = [
            partial(self._likeliest_pairs, checked_count(count) + _SPARE_PAIRS),
            lambda: self._probabilities,
        ]
        pairs, known = run_each(lambda job: job(), jobs)
        # Known pairs have their own probabilities. The others share a step's expected new pairs.
        pairs = pairs.join(known.filter(pl.col("probability") > 0), on=_ENDS, how="anti")
        assert isinstance(self._process, TickProcess)
        share = -(-pl.col("probability") * self._process.usual_new_pairs).exp() + 1
        return self._ranked(pl.concat([known, pairs.with_columns(probability=share)]), count)

    def departures(self, count: int = 10) -> pl.DataFrame:
        """The nodes and edges most likely to go in the next step, in the columns of `events`.

        An edge's probability leaves out its going with a node. Among samples, what can go is a
        contact of the last step; among messages, nothing.
        """
        known = self._probabilities
        if self.model.stream == "samples":
            current = _frame(*self._last_step[1:], np.zeros(len(self._last_step.event)))
            known = known.join(current, on=_ENDS, how="semi").with_columns(
                event=pl.lit(REMOVE_EDGE, pl.UInt8), probability=1 - pl.col("probability")
            )
        leaving = known.filter(pl.col("event").is_in([REMOVE_NODE, REMOVE_EDGE]))
        return self._ranked(leaving, checked_count(count))

    def simulate(self, steps: int, *, seed: int | None = None, whole: bool = False) -> History:
        """Draw so many steps more. New nodes get labels that the history does not use.

        The result begins with the last graph or the last contacts, or with the `whole` history.
        """
        opening = self.history.net() if whole else last_step(self.history)
        continuations = Continuations(self._process, self.model.settled_grid, opening)
        return continuations.draw(checked_count(steps), settle_seed(seed))

    def continuations(self) -> Continuations:
        """A small source of many simulations, whose graphs go on from the history's last one."""
        return Continuations(self._process, self.model.settled_grid, lasting_part(self.history))

    @cached_property
    def _reading(self) -> tuple[AdaptiveProcess, Score]:
        history = self.history
        process = self.model.process(directed=history.directed, multigraph=history.multigraph)
        return process, Score(history.net(), process.score(self.model.steps(history)))

    @property
    def _process(self) -> AdaptiveProcess:
        if self.history.events == 0:
            raise InputError("the adaptive model cannot go on from a history without events")
        return self._reading[0]

    @cached_property
    def _probabilities(self) -> pl.DataFrame:
        if self.model.stream == "messages":
            return _frame([], [], [], [])
        assert isinstance(self._process, TickProcess)
        return _frame(*self._process.probabilities())

    @cached_property
    def _links(self) -> LinkPredictor:
        return self.model.link_predictor(self.history)

    @cached_property
    def _next_time(self) -> pl.Series:
        grid = self.model.settled_grid
        return to_series(
            grid.times(grid.stamps(self.history.times[-1:]) + (self.model.interval or 1))
        )

    @cached_property
    def _may_link(self) -> Flags:
        """The nodes that have had a link and, among states, are in the last graph."""
        table, flags = self.history.table, np.zeros(self.history.nodes, np.bool_)
        is_link = (table.event == CONTACT) | (table.event == ADD_EDGE)
        flags[table.source[is_link]] = flags[table.target[is_link]] = True
        if table.only_contacts():
            return flags
        present = self._last_step.source[self._last_step.event == ADD_NODE]
        return flags & np.isin(np.arange(len(flags)), present)

    def _likeliest_pairs(self, count: int) -> pl.DataFrame:
        """Likely contacts; or, among states, likely edges that the last graph allows."""
        pairs = _frame([], [], [], [])
        if count == 0 or not self._may_link.any():
            return pairs
        shares = (
            np.exp2(self._links.score_sources(self._next_time)[0], dtype=float) * self._may_link
        )
        order = np.argsort(-shares, kind="stable")[:_MOST_SOURCES_TRIED].astype(np.int32)
        # An undirected pair's likelier way round holds at least half of its probability.
        ways = 1 if self.history.directed else 2
        for first in range(0, len(order), _SOURCES_AT_ONCE):
            sources = order[first : first + _SOURCES_AT_ONCE]
            if pairs.height == count and ways * shares[sources[0]] <= pairs["probability"][-1]:
                break
            more = self._likeliest_from(sources, shares[sources], ways**3 * count)
            pairs = pl.concat([pairs, more if ways == 1 else self._either_way(more)])
            pairs = pairs.unique(_ENDS, maintain_order=True)
            pairs = pairs.sort("probability", descending=True, maintain_order=True).head(count)
        return pairs

    def _likeliest_from(self, sources: Codes, shares: Floats, count: int) -> pl.DataFrame:
        """The likeliest allowed links from some sources, which have these probabilities."""
        history, is_stateful = self.history, not self.history.table.only_contacts()
        queries = self._at_next_time(source=history.labels.gather(sources))
        table = np.exp2(self._links.score_targets(queries), dtype=float) * self._may_link
        table *= (shares * self._may_link[sources] if is_stateful else shares)[:, None]
        if is_stateful and not history.multigraph:
            edges = self._last_step.where(self._last_step.event == ADD_EDGE)
            keys = self._keys(sources[:, None], np.arange(history.nodes, dtype=np.int32))
            table[np.isin(keys, self._keys(edges.source, edges.target))] = 0.0
        best = pl.Series(table.ravel()).arg_sort(descending=True).head(count).to_numpy()
        rows, targets = np.divmod(best, history.nodes)
        events = np.full(len(best), ADD_EDGE if is_stateful else CONTACT)
        pairs = _frame(events, sources[rows], targets, table[rows, targets])
        return pairs.filter(pl.col("probability") > 0)

    def _either_way(self, pairs: pl.DataFrame) -> pl.DataFrame:
        """Some undirected pairs with the lower code first, and the probability of either order."""
        pairs = pairs.with_columns(source=pl.min_horizontal(_ENDS), target=pl.max_horizontal(_ENDS))
        queries = self._at_next_time(
            **{end: self.history.labels.gather(pairs[end]) for end in _ENDS}
        )
        bits = self._links.score_pairs(queries, given_source=False)
        return pairs.with_columns(probability=np.exp2(bits))

    def _at_next_time(self, **ends: pl.Series) -> pl.DataFrame:
        return pl.DataFrame(ends).join(
            self._next_time.to_frame(), how="cross", maintain_order="left"
        )

    def _keys(self, source: Codes, target: Codes) -> Ints:
        source, target = oriented(source, target, self.history.directed)
        return source.astype(np.int64) * self.history.nodes + target

    def _ranked(self, events: pl.DataFrame, count: int) -> pl.DataFrame:
        """The likeliest of some events, with names and labels for their codes."""
        events = events.filter(pl.col("probability") > 0)
        best = events.sort("probability", descending=True, maintain_order=True).head(count)
        labels = {end: labelled(best[end].to_numpy(), self.history.labels) for end in _ENDS}
        return best.with_columns(event=pl.Series(EVENT_NAMES).gather(best["event"]), **labels)

    @cached_property
    def _last_step(self) -> EventTable:
        return last_step(self.history).table

    def __repr__(self) -> str:
        return f"Outlook(after {self.history.format_time(self.history.end)})"


def _frame(*columns: Any) -> pl.DataFrame:
    return pl.DataFrame(dict(zip(_SCHEMA, columns, strict=True)), schema=_SCHEMA)
