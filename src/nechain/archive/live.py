"""A live history, sent frame by frame. The frames in order, once closed, are an archive."""

import io
from collections.abc import Iterator
from copy import copy
from typing import BinaryIO

import msgspec
import numpy as np
import polars as pl

from nechain.archive.blocks.block import Block, Section, in_use, open_block, start_block
from nechain.archive.blocks.codecs import Model, grid_for
from nechain.archive.blocks.pieces import Piece, PieceReader, PieceWriter, StepsToCode
from nechain.archive.blocks.sections import own_steps
from nechain.archive.coders.structs import pack_part, unpack_part
from nechain.archive.container import Record, RecordReader, RecordWriter, Tag, damaged
from nechain.archive.header import Header
from nechain.history.building import frames
from nechain.history.building.live import Batch, LiveHistory
from nechain.history.content import Kind, Stored
from nechain.history.events import EventTable, joined
from nechain.history.times import TimeGrid, Times, from_series, is_dated
from nechain.models.adaptive.model import Adaptive
from nechain.support.errors import InputError


class Encoder:
    """Turns each batch of events into bytes that a `Decoder` can decode as soon as they arrive.

    The model keeps what it has learnt from frame to frame. It starts afresh, from the present
    graph, only when a time is finer than all before it.
    """

    def __init__(
        self,
        *,
        kind: Kind = "contacts",
        directed: bool = True,
        multigraph: bool = False,
        model: Model | None = None,
    ) -> None:
        self._header, self._model = Header(kind, directed, multigraph), model or Adaptive()
        self._live = LiveHistory(directed=directed, multigraph=multigraph)
        self._records = RecordWriter()
        self._labels = pl.Series("label", dtype=pl.String)
        self._writer: PieceWriter | None = None
        # The times that have decided the grid.
        self._times: Times | None = None
        self._is_open = True

    @property
    def notes(self) -> tuple[str, ...]:
        """The note on events that were dropped for contradicting the state, if any were."""
        return self._live.notes

    def encode(self, events: pl.DataFrame) -> bytes:
        """The frame for rows of time, event, source and target; without `event`, of contacts.

        The rows must be whole steps, later than any before. Other columns are not sent.
        """
        self._require_open()
        if events.is_empty():
            return b""
        times = self._checked_times(events)
        fits = self._writer is not None and self._fits(self._writer.grid, times)
        opening = None if fits else self._opening()
        batch = self._live.feed(events)
        # The graph has already changed, so an error below must leave the encoder closed.
        self._is_open = False
        self._labels.extend(batch.new_labels)
        if self._writer is not None and fits:
            steps = StepsToCode(batch.times, batch.table, batch.net, self._labels)
            records = [Record(Tag.FRAME, pack_part(self._writer.write(steps)))]
        else:
            records = self._start_block(opening, batch)
        self._is_open = True
        return b"".join(map(self._records.pack, records))

    def close(self) -> bytes:
        """The last frame, which tells the decoder that nothing is missing."""
        self._require_open()
        records = [] if self._writer else self._start_block(None, None)
        self._is_open = False
        return b"".join(map(self._records.pack, [*records, Record(Tag.END, b"")]))

    def _require_open(self) -> None:
        if not self._is_open:
            raise InputError("the encoder is closed, or has failed; start another stream")

    def _checked_times(self, events: pl.DataFrame) -> Times:
        times, zoned = from_series(frames.column(events, "time"))
        if self._times is None:
            self._header = msgspec.structs.replace(self._header, zoned=zoned)
        elif (is_dated(times), zoned) != (is_dated(self._times), self._header.zoned):
            raise InputError("the times must stay numbers, dates, or dates with a zone")
        names = events.get_column("event", default=pl.Series(["contact"])).cast(pl.String)
        if self._header.kind == "contacts" and not names.is_in(["contact", "tick"]).all():
            raise InputError('only contacts can be sent unless the encoder has kind="events"')
        return times

    def _fits(self, grid: TimeGrid, times: Times) -> bool:
        # One time alone says nothing of the spacing.
        if (
            self._times is None
            or len(self._times) < 2
            or np.result_type(times, self._times) != self._times.dtype
        ):
            return False
        try:
            grid.stamps(times)
        except InputError:
            return False
        return True

    def _opening(self) -> tuple[Times, EventTable] | None:
        """The step that restates the present graph, if a new block needs one."""
        if self._times is None or self._header.kind == "contacts":
            return None
        return np.array([self._live.end]), self._live.restated()

    def _start_block(
        self, opening: tuple[Times, EventTable] | None, batch: Batch | None
    ) -> list[Record]:
        times, exact, net = np.zeros(0, np.int64), joined([]), joined([])
        if batch is not None:
            times, exact, net = batch.times, batch.table, batch.net
        if opening is not None:
            times = np.concatenate([opening[0], times])
            exact, net = joined([opening[1], exact]), joined([opening[1], net])
        records = [] if self._writer else [self._header.to_record()]
        self._times = times if self._times is None else np.union1d(self._times, times)
        history = self._header.history(in_use(Stored(exact, times, self._labels)))
        section, steps = (
            Section(history, opening is not None),
            StepsToCode(times, exact, net, self._labels),
        )
        body, self._writer = start_block(
            section, steps, self._model, grid_for(self._model, self._times)
        )
        return [*records, Record(Tag.BLOCK, body)]


class Decoder:
    """Turns an `Encoder`'s frames, given in order, back into events. Labels come back as text."""

    def __init__(self) -> None:
        self._records = RecordReader()
        self._header: Header | None = None
        self._reader: PieceReader | None = None
        self.finished = False

    def decode(self, frame: bytes) -> pl.DataFrame:
        """The events of one or more whole frames, as time, event, source and target.

        A frame that was damaged on its way, or comes out of turn, is an error. It changes nothing,
        so the right frame can follow.
        """
        stream, ahead, records = io.BytesIO(frame), copy(self._records), []
        while stream.tell() < len(frame):
            records.append(ahead.take(stream))
        self._records = ahead
        parts = [events for events in map(self._events, records) if events is not None]
        return pl.concat(parts, how="vertical_relaxed") if parts else _no_events()

    def read(self, stream: BinaryIO) -> Iterator[pl.DataFrame]:
        """The events of each frame, as it arrives on a pipe or a socket's file."""
        while not self.finished:
            if (events := self._events(self._records.take(stream))) is not None:
                yield events

    def _events(self, record: Record) -> pl.DataFrame | None:
        if self._header is None:
            self._header = Header.from_record(record)
            return None
        if self.finished:
            raise damaged("bytes follow its end")
        if record.tag in (Tag.END, Tag.TABLE):
            self.finished = record.tag == Tag.END
            return None
        if record.tag == Tag.BLOCK:
            block = unpack_part(record.body, Block)
            content, self._reader = open_block(self._header, block)
            first = int(block.restates)
        elif record.tag == Tag.FRAME and self._reader is not None:
            content, first = self._reader.read(unpack_part(record.body, Piece)), 0
        else:
            raise damaged("a record is out of place")
        history = self._header.history(content)
        return own_steps(Section(history, bool(first))).to_frame()


def _no_events() -> pl.DataFrame:
    return frames.to_frame(joined([]), np.zeros(0, np.int64), pl.Series(dtype=pl.String), False)
