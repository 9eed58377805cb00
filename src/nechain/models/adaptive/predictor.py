"""Predictions from the end of a history, and the user's queries as stamps and node codes."""

from functools import cached_property, partial
from numbers import Integral
from typing import Any, NamedTuple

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
from nechain.history.labels import LabelCoder
from nechain.history.times import TimeGrid, Times, from_series, is_dated, parse_time
from nechain.models.adaptive.clock import stamps_from
from nechain.models.adaptive.continuations import Continuations, last_step, lasting_part
from nechain.models.adaptive.messages.prediction import Predictor
from nechain.models.adaptive.settings import AdaptiveProcess, AdaptiveSettings
from nechain.models.adaptive.ticks.process import TickProcess
from nechain.models.process import Steps
from nechain.models.score import Score
from nechain.support.arrays import Codes, Ints
from nechain.support.errors import InputError
from nechain.support.parallel import run_each
from nechain.support.seeds import settle_seed

_COLUMNS = ("time", "source", "target")

_ENDS = ("source", "target")
_SCHEMA = pl.Schema(
    {"event": pl.UInt8, "source": pl.Int32, "target": pl.Int32, "probability": pl.Float64}
)
# The predictor does not know which edges are up, so it is asked for more pairs than are wanted.
_SPARE_PAIRS = 100


class Queries(NamedTuple):
    """Pairs to be scored. Each query sees only the steps before its stamp."""

    stamps: Ints
    sources: Codes
    targets: Codes

    @classmethod
    def of(cls, frame: Any, history: History, grid: TimeGrid) -> Queries:
        """From a Polars frame, or whatever one can be made of, with time, source and target."""
        frame = pl.DataFrame(frame)
        for name in _COLUMNS:
            if name not in frame.columns:
                raise InputError(
                    f"the queries need a column named {name}, but have {frame.columns}"
                )
            if frame[name].has_nulls():
                raise InputError(f"query {frame[name].is_null().arg_true()[0] + 1} has no {name}")
        stamps = stamps_from(_times_like(frame["time"], history.times), grid)
        ends = codes_of(history, frame["source"], frame["target"])
        return cls(stamps, *ends)


def codes_of(history: History, *columns: pl.Series) -> list[Codes]:
    """The codes of some labels, compared as text. Unknown ones get codes after the history's."""
    coder = LabelCoder()
    known, asked = coder.codes(history.labels), [coder.codes(column) for column in columns]
    codes = history.nodes + np.arange(len(known) + sum(map(len, asked)), dtype=np.int32)
    codes[known] = np.arange(len(known))
    return [codes[column] for column in asked]


def as_contacts(steps: Steps) -> Steps:
    """The contacts of some steps, with each added edge counted as one."""
    table = steps.table
    if table.only_contacts():
        return steps
    table = table.where((table.event == CONTACT) | (table.event == ADD_EDGE))
    return Steps(steps.stamps, table._replace(event=np.full_like(table.event, CONTACT)))


def _times_like(column: pl.Series, like: Times) -> Times:
    """Times in a history's own type, rounded up, so that the same events lie before them."""
    if column.is_empty():
        return like[:0]
    if column.dtype == pl.String:
        texts, places = np.unique(column.to_numpy(), return_inverse=True)
        return np.array([parse_time(text, like) for text in texts])[places]
    times, _ = from_series(column)
    if is_dated(times) != is_dated(like):
        kinds = ("numbers", "dates")
        raise InputError(
            f"the queries' times are {kinds[is_dated(times)]}, "
            f"but the history's are {kinds[is_dated(like)]}"
        )
    rounded = times.astype(like.dtype)
    return rounded if like.dtype.kind == "f" else rounded + (rounded < times).astype(np.int64)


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
        code = int(codes_of(self.history, pl.Series([str(node)]))[0][0])
        if code >= self.history.nodes:
            raise InputError(f"the history has no node {node!r}")
        return self._ranked(self._new_pairs(code, _checked(count)), count).select(
            "target", "probability"
        )

    def events(self, count: int = 10) -> pl.DataFrame:
        """The most likely next events among known nodes: event, source, target, probability.

        For messages, the probability is that of being the next contact. For samples and states, it
        is that of happening in the next step.
        """
        if self.model.stream == "messages":
            return self._ranked(self._new_pairs(None, _checked(count)), count)
        # Two models answer this, and each has the whole history to read.
        jobs: list[Any] = [
            partial(self._new_pairs, None, _checked(count)),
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
        return self._ranked(leaving, _checked(count))

    def simulate(self, steps: int, *, seed: int | None = None, whole: bool = False) -> History:
        """Draw so many steps more. New nodes get labels that the history does not use.

        The result begins with the last graph or the last contacts, or with the `whole` history.
        """
        opening = self.history.net() if whole else last_step(self.history)
        continuations = Continuations(self._process, self.model.settled_grid, opening)
        return continuations.draw(_checked(steps), settle_seed(seed))

    def sequels(self) -> Continuations:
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
    def _predictor(self) -> Predictor:
        predictor = self.model.predictor(directed=self.history.directed)
        predictor.feed(as_contacts(self.model.steps(self.history)))
        return predictor

    def _new_pairs(self, source: int | None, count: int) -> pl.DataFrame:
        """Likely contacts; or, among states, likely edges that the last graph allows."""
        history = self.history
        stamp = int(self.model.settled_grid.stamps(history.times[-1:])[0]) + (
            self.model.interval or 1
        )
        if history.table.only_contacts():
            likely = self._predictor.likely(source, count, stamp)
            return _frame(np.full(len(likely.sources), CONTACT), *likely)
        graph = self._last_step
        present = graph.source[graph.event == ADD_NODE]
        wanted = len(present) if source is not None else count + _SPARE_PAIRS
        likely = self._predictor.likely(source, wanted, stamp, among=present)
        is_allowed = np.isin(likely.sources, present)
        if not history.multigraph:
            edges = graph.where(graph.event == ADD_EDGE)
            is_allowed &= ~np.isin(
                self._keys(likely.sources, likely.targets), self._keys(*edges[2:])
            )
        return _frame(np.full(len(is_allowed), ADD_EDGE), *likely).filter(is_allowed)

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


def _checked(count: int) -> int:
    if not isinstance(count, Integral) or count < 0:
        raise InputError(f"a count is a whole number from 0 up, not {count!r}")
    return int(count)
