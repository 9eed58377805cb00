"""Scoring in bounded memory: a model that has grown too large starts again from the latest rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from nechain.formats.steps import concatenated
from nechain.inference.watch.scoring import LiveScorer
from nechain.models.score import Score
from nechain.support.named_parts import Parts, nested, within

CAPACITY = 1 << 19
# The model's size is checked each time that this share of its capacity, in rows, has been scored.
_ROWS_BETWEEN_CHECKS = 1 / 8
_NO_ROWS = pl.DataFrame()


class BoundedScorer:
    """An adaptive `LiveScorer` that knows about `capacity` nodes and pairs at the most.

    Past that, a fresh model takes its place. It reads the graph as it was at the check before, and
    the rows since then. The checks fall on the same steps however the rows are cut.
    """

    def __init__(self, scorer: LiveScorer, capacity: int) -> None:
        self.scorer, self.capacity = scorer, capacity
        self.renewals = 0
        self._graph = self._rows = _NO_ROWS
        # A graph that is too large by itself must double before the next renewal.
        self._size_at_renewal = 0

    def score(self, rows: pl.DataFrame) -> Iterator[Score]:
        """Score whole steps in time order, in one or more pieces."""
        if self.scorer.goes_back_with(rows):
            self._remember_graph()
        while not rows.is_empty():
            wanted = max(int(self.capacity * _ROWS_BETWEEN_CHECKS), len(self._graph), 1)
            wanted, times = max(wanted - len(self._rows), 1), rows["time"]
            stop = int(times.search_sorted(times[:wanted][-1:], "right")[0])
            piece, rows = rows[:stop], rows[stop:]
            yield self.scorer.score(piece)
            self._rows = concatenated(self._rows, piece.drop("row", strict=False))
            if stop >= wanted:
                self._check_size()
            elif self._rows.n_chunks() > 64:
                self._rows = self._rows.rechunk()

    def parts(self) -> Parts:
        """All that `restore` needs."""
        frames = {"graph": self._graph, "rows": self._rows}
        own: Parts = {name: frame for name, frame in frames.items() if len(frame)}
        own["size_at_renewal"] = np.array(self._size_at_renewal)
        return nested("scorer", self.scorer.parts()) | nested("latest", own)

    def restore(self, parts: Parts) -> None:
        """Go on from where another was. A state of version 1 has only the scorer's parts."""
        self.scorer.restore(within("scorer", parts))
        if own := within("latest", parts):
            self._graph, self._rows = own.get("graph", _NO_ROWS), own.get("rows", _NO_ROWS)
            self._size_at_renewal = int(own["size_at_renewal"])
        else:
            self._remember_graph()

    def _check_size(self) -> None:
        if self.scorer.size > max(self.capacity, 2 * self._size_at_renewal):
            self.scorer.start_afresh()
            for rows in (self._graph, self._rows):
                if not rows.is_empty():
                    self.scorer.score(rows)
            self._size_at_renewal = self.scorer.size
            self.renewals += 1
        self._remember_graph()

    def _remember_graph(self) -> None:
        has_graph = self.scorer.has_started and self.scorer.stream_type.kind != "contacts"
        self._graph, self._rows = self.scorer.graph() if has_graph else _NO_ROWS, _NO_ROWS
