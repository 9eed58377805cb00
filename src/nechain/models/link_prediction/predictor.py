"""`LinkPredictor`: a model that reads a stream once, and answers queries on the way or after it."""

from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
import polars as pl
from numpy.typing import NDArray

from nechain.history.history import History
from nechain.history.times import TimeLike, Times, parse_time
from nechain.models.link_prediction.inputs import (
    StreamReader,
    check_after,
    checked_count,
    checked_queries,
)
from nechain.models.link_prediction.kernel import advance, new_workspace
from nechain.models.link_prediction.state import (
    LINK_EVENT,
    QUERY,
    SOURCE,
    STEP,
    TARGET,
    UNSEEN,
    empty_state,
    grown_learner,
    new_learner,
    with_room,
)
from nechain.support.arrays import Codes, Floats, Records, records
from nechain.support.progress import task

type Table = NDArray[np.float32]
# A predictor that is not kept answers one call, and reads no further than its last query. For
# "targets" it does not learn who acts.
type Use = Literal["kept", "pairs", "targets"]

# The kernel returns to Python after about so many events or queries.
_EVENTS_A_CALL, _QUERIES_A_CALL = 2048, 4096
_MOST_CELLS_A_CALL = 1 << 23
# Ranges of roles.
_SOURCES, _TARGETS, _BOTH = (SOURCE, SOURCE + 1), (TARGET, TARGET + 1), (SOURCE, TARGET + 1)
_NO_COLUMNS = np.zeros(0, np.int32)


class LinkPredictor:
    """Says how likely each link is to be the next. `Adaptive.link_predictor` makes one.

    It can be fed more, asked again and pickled. Its answers are those of one pass over all that it
    has read, however that was cut into pieces.
    """

    def __init__(
        self, like: History, use: Use, *, learn_until: TimeLike | None, day: float | None
    ) -> None:
        """A predictor that has read nothing, for a stream with the direction and attributes `like`.

        `day` is a day's length, in seconds among dates; 0 for no calendar; or None to infer it.
        """
        self._reader, self._learn_until = StreamReader(like, day), learn_until
        self._state = empty_state(self._reader.levels.shape[1], directed=like.directed)
        self._learners = new_learner(SOURCE), new_learner(TARGET)
        self._roles, self._is_kept = _TARGETS if use == "targets" else _BOTH, use == "kept"

    @property
    def labels(self) -> pl.Series:
        """The nodes of all that has been read, in the order of the columns of `score_targets`."""
        return self._reader.labels

    def feed(self, history: History) -> None:
        """Read a history that starts after the last one ended.

        One of events, spells or snapshots opens with its whole graph, as `history[time:]` does.
        """
        _, steps, events = self._read(history)
        self._run(steps, events, records(0, QUERY), _TARGETS, _NO_COLUMNS)

    def score_pairs(
        self, queries: Any, *, given_source: bool = True, feeding: History | None = None
    ) -> Floats:
        """As `Adaptive.score_pairs`, for times after all that has been read.

        A history given as `feeding` is read on the way: each query sees its earlier events.
        """
        queries = pl.DataFrame(queries)
        steps, events, asked = self._prepare(queries, ("source", "target"), feeding)
        count = len(asked)
        if not (given_source or self._reader.directed):
            turned = asked[
                (queries["source"].cast(pl.String) != queries["target"].cast(pl.String)).to_numpy()
            ]
            turned["source"], turned["target"] = turned["target"].copy(), turned["source"].copy()
            asked = np.concatenate([asked, turned], dtype=asked.dtype)
        asked = _in_order(asked)
        self._run(steps, events, asked, _TARGETS if given_source else _BOTH, _NO_COLUMNS)
        bits = np.full(count, -np.inf)
        np.logaddexp2.at(bits, asked["row"], asked["bits"])
        # Two unseen labels may each stand for all of P(new), and so be counted twice.
        return bits.clip(max=0.0)

    def score_targets(self, queries: Any, *, feeding: History | None = None) -> Table:
        """As `Adaptive.score_targets`, with a column for each of `labels`; see `score_pairs`."""
        steps, events, asked = self._prepare(queries, ("source",), feeding)
        return self._run(steps, events, _in_order(asked), _TARGETS, self._columns())

    def top_targets(
        self, queries: Any, count: int = 10, *, feeding: History | None = None
    ) -> pl.DataFrame:
        """As `Adaptive.top_targets`; see `score_pairs`."""
        count = checked_count(count)
        steps, events, asked = self._prepare(queries, ("source",), feeding)
        asked, columns = _in_order(asked), np.append(self._columns(), np.int32(UNSEEN))
        rows, size = asked["row"].copy(), _queries_a_call(columns)
        # Each call's queries have a small table to themselves.
        asked["row"], count = np.arange(len(asked)) % size, min(count, len(self.labels))
        table = np.empty((size, len(columns)), np.float32)
        codes, bits = np.zeros((len(asked), count), np.int64), np.zeros((len(asked), count))
        for piece in self._advance(steps, events, asked, _TARGETS, columns, table):
            scores = table[asked["row"][piece]]
            # All the nodes not yet seen have the last column's score.
            scores[scores == scores[:, -1:]] = -np.inf
            best = np.sort(np.argpartition(-scores, count)[:, :count])
            best = np.take_along_axis(
                best, np.argsort(-np.take_along_axis(scores, best, 1), stable=True), 1
            )
            codes[rows[piece]], bits[rows[piece]] = best, np.take_along_axis(scores, best, 1)
        query, place = np.nonzero(bits > -np.inf)
        targets, probabilities = (
            self.labels.gather(codes[query, place]),
            np.exp2(bits[query, place]),
        )
        return pl.DataFrame(
            {"query": query, "rank": place + 1, "target": targets, "probability": probabilities}
        )

    def score_sources(self, times: Any) -> Table:
        """log2 P(source) of the next link: a row for each later time, a column for each label."""
        steps, events, asked = self._prepare({"time": times}, (), None)
        return self._run(steps, events, _in_order(asked), _SOURCES, self._columns())

    def _columns(self) -> Codes:
        return self._reader.nodes.numbers(self.labels.cast(pl.String)).copy()

    def _prepare(
        self, queries: Any, ends: tuple[str, ...], feeding: History | None
    ) -> tuple[Records, Records, Records]:
        """The steps and events to be fed, and the queries. Bad input leaves the state as it was."""
        end = self._reader.end
        like = end if feeding is None or len(feeding.times) == 0 else feeding.times
        frame, times = checked_queries(queries, ends, like)
        check_after(times, end)
        step_times, steps, events = self._read(feeding)
        return steps, events, self._reader.queries(frame, times, step_times)

    def _read(self, history: History | None) -> tuple[Times, Records, Records]:
        if history is None:
            return self._reader.end[:0], records(0, STEP), records(0, LINK_EVENT)
        times, steps, events = self._reader.read(history)
        steps["learns"] = True
        if self._learn_until is not None and len(times):
            steps["learns"] = times <= parse_time(self._learn_until, times, last=True)
        return times, steps, events

    def _run(
        self,
        steps: Records,
        events: Records,
        queries: Records,
        asked: tuple[int, int],
        columns: Codes,
    ) -> Table:
        table = np.empty((len(queries), len(columns)), np.float32)
        for _ in self._advance(steps, events, queries, asked, columns, table):
            pass
        return table

    def _advance(
        self,
        steps: Records,
        events: Records,
        queries: Records,
        asked: tuple[int, int],
        columns: Codes,
        table: Table,
    ) -> Iterator[slice]:
        """Learn from the steps a piece at a time, and yield the queries that each answered."""
        reader, most_queries = self._reader, _queries_a_call(columns)
        self._state = self._state._replace(levels=reader.levels, numbers=reader.numbers)
        stops = np.ascontiguousarray(steps["stop"])
        positions = queries["steps_before"] - self._state.stream.steps
        steps = steps if self._is_kept else steps[: positions.max(initial=0)]
        step = query = 0
        with task("Predicting links", len(events) + len(queries)) as report:
            while step < len(steps) or query < len(queries):
                done = int(stops[step - 1]) if step else 0
                step_stop = min(int(np.searchsorted(stops, done + _EVENTS_A_CALL)) + 1, len(steps))
                query_stop = int(np.searchsorted(positions, step_stop, side="right"))
                if query_stop > query + most_queries:
                    query_stop = query + most_queries
                    step_stop = int(positions[query_stop])
                added = int(stops[step_stop - 1]) - done if step_stop > step else 0
                self._state = with_room(self._state, len(reader.nodes), len(reader.types), added)
                first, second = (
                    grown_learner(each, len(reader.nodes), added) for each in self._learners
                )
                self._learners = first, second
                advance(
                    self._state,
                    self._learners,
                    self._roles,
                    steps[step:step_stop],
                    events,
                    new_workspace(added),
                    queries[query:query_stop],
                    asked,
                    columns,
                    table,
                )
                report(added + query_stop - query)
                yield slice(query, query_stop)
                step, query = step_stop, query_stop

    def __repr__(self) -> str:
        return f"LinkPredictor({len(self.labels):,} nodes, {self._reader.step_count:,} steps)"


def _queries_a_call(columns: Codes) -> int:
    return min(_QUERIES_A_CALL, _MOST_CELLS_A_CALL // (len(columns) + 1) + 1)


def _in_order(queries: Records) -> Records:
    keys = ("edge_type", "source", "angle", "time", "steps_before")
    return queries[np.lexsort([queries[key] for key in keys])]
