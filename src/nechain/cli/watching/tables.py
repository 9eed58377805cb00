"""Watching a table: on a pipe, in a file that grows and rotates, or in one that is read whole."""

import time
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import polars as pl

from nechain.archive.reading import is_archive, read_shaped
from nechain.cli.common.output import print_notes
from nechain.cli.watching.session import Session
from nechain.formats import files
from nechain.formats.live.filters import Condition, check_columns, events_where
from nechain.formats.live.inputs import (
    POLL_SECONDS,
    Chunks,
    Position,
    file_chunks,
    files_to_read,
    is_in_lines,
    pipe_chunks,
)
from nechain.formats.live.rows import Parsed, RowReader, reading_note
from nechain.formats.options import ReadOptions
from nechain.formats.reading import parse
from nechain.formats.steps import concatenated
from nechain.formats.stream import StreamLayout
from nechain.formats.tables.table import Table
from nechain.history.shaping import Shaping
from nechain.support.errors import InputError, NechainError

_QUIET_SECONDS = 1.0
# Looking into the open steps copies the model, so it gets at most this share of the time.
_PEEKING_SHARE = 0.1
# A silence is judged again each time that it has grown by this share.
_SILENCE_GROWTH = 0.1
_ROWS_AT_ONCE = 1 << 17


class _Unfinished(NamedTuple):
    """What a file held after its last line end, and the place after that."""

    text: bytes
    end: Position


class _HoldsSpellsError(InputError):
    """Spells are no stream of events, since a row also says when its edge ends."""


class TableWatcher:
    """Feeds a session the rows of one source. The session's memo says where an earlier run was."""

    def __init__(
        self, session: Session, options: ReadOptions, conditions: Sequence[Condition]
    ) -> None:
        self._session, self._options, self._conditions = session, options, conditions
        self._arrived = time.time()
        self._next_peek, self._peek_seconds = float("inf"), 0.0
        self._has_noted = False

    def watch(self, source: str, *, follow: bool) -> None:
        """Read the source to its end, or with `follow` until the session is stopped."""
        path = Path(source)
        if source == files.STANDARD_STREAM or (path.exists() and not path.is_file()):
            self._watch_pipe(source)
            return
        if not (follow and path.parent.is_dir()) or path.exists():
            with path.open("rb") as file:
                head = files.opening_bytes(file)
            if head and (is_archive(path) or not is_in_lines(path.name, head)):
                self._watch_whole(path, follow)
                return
        try:
            self._watch_file(path, follow)
        except _HoldsSpellsError:
            self._watch_whole(path, follow)

    def _watch_pipe(self, source: str) -> None:
        session = self._session
        reader = self._reader(source, None)
        self._read(reader, pipe_chunks(source, lambda: session.is_stopping), is_file=False)
        # After a stop, the last line may be cut short.
        last_end = b"" if session.is_stopping else b"\n"
        self._take(reader, reader.feed(last_end, has_ended=True), is_file=False)
        if not session.is_stopping:
            session.finish()

    def _watch_file(self, path: Path, follow: bool) -> None:
        session, unfinished = self._session, None
        while not session.is_stopping:
            position = msgspec.convert(session.memo.get("position"), Position | None)
            inputs = files_to_read(path, position)
            if inputs and position is not None and inputs[0][1] is None:
                print_notes([f"{path}: is not the file that was read last; reading all of it"])
            for place, (file, start) in enumerate(inputs, 1):
                is_live = place == len(inputs)
                reader = self._reader(file, start)
                chunks = file_chunks(file, start, path if follow and is_live else None)
                self._read(reader, chunks, is_file=True)
                if session.is_stopping:
                    return
                unfinished = self._end_file(reader)
            if not follow:
                session.finish(unfinished)
                return
            self._while_quiet()
            time.sleep(POLL_SECONDS)

    def _end_file(self, reader: RowReader) -> pl.DataFrame | None:
        """The rows after the last line end, which may be cut short. They are not counted yet.

        If the file grows they are read again, and if another input follows they are counted first.
        """
        self._take(reader, reader.feed(b"", has_ended=True), is_file=True)
        if not (rest := reader.unread).strip():
            return None
        position, after = reader.position, reader.reached.after(rest, 1)
        parts = [pl.DataFrame()]
        for parsed in reader.feed(b"\n", has_ended=True):
            if isinstance(parsed, pl.DataFrame):
                parts.append(parsed)
            else:
                self._take(reader, [parsed], is_file=True)
        if (rows := concatenated(*parts)).is_empty():
            return None
        places = {"position": position, "unfinished": _Unfinished(rest, after)}
        self._session.feed(pl.DataFrame(), self._begin(reader) | msgspec.to_builtins(places))
        return rows

    def _watch_whole(self, path: Path, follow: bool) -> None:
        """A format that is not in lines, such as Parquet or an archive."""
        if follow:
            raise InputError(f"{path}: only a text table of contacts or events can be followed")
        session, source = self._session, None if is_archive(path) else parse(path, self._options)
        if isinstance(source, Table) and source.layout.kind != "spells":
            check_columns(source, self._conditions)
            if source.infers_direction and self._direction() is not None:
                source = source.with_layout(directed=self._direction())
            print_notes([reading_note(source)])
            layout, rows = source.layout, events_where(source, self._conditions)
            session.begin(layout.kind, layout.directed, layout.multigraph)
        elif self._conditions:
            raise InputError(f"{path}: --where goes with a table of contacts, events or snapshots")
        else:
            history = source.history() if source else read_shaped(path, self._options, Shaping())
            print_notes(history.notes)
            kind, rows = history.kind, history.to_frame()
            session.begin(
                "events" if kind == "spells" else kind, history.directed, history.multigraph
            )
        self._begin_input()
        if not rows.is_empty():
            for piece in rows.sort("time", maintain_order=True).iter_slices(_ROWS_AT_ONCE):
                if session.is_stopping:
                    return
                session.feed(piece, {"position": None})
        session.finish()

    def _reader(self, source: str | Path, start: Position | None) -> RowReader:
        """A reader for an input, which goes on from `start` or else may begin with a replay."""
        if start is None:
            self._begin_input()
        memo, name = self._session.memo, files.display_name(source)
        earlier = msgspec.convert(memo.get("reading"), StreamLayout | None)
        # With no reading options, the input is read as before. Version 1 did not store them.
        if (given := _given(self._options)) and given != memo.get("options", given):
            if start is not None:
                raise InputError(f"{name}: was begun with other reading options; keep those")
            earlier = None
        if earlier is not None and not self._has_noted:
            self._has_noted = True
            empty = pl.DataFrame(schema=dict.fromkeys(earlier.columns, pl.String))
            print_notes([reading_note(Table(name, empty, earlier.layout, earlier.dialect))])
        return RowReader(name, self._options, self._conditions, earlier, start, self._direction())

    def _direction(self) -> bool | None:
        watch = self._session.watch
        return None if watch is None else watch.stream_type.directed

    def _begin_input(self) -> None:
        session = self._session
        if rest := msgspec.convert(session.memo.get("unfinished"), _Unfinished | None):
            reading = msgspec.convert(session.memo["reading"], StreamLayout)
            reader = RowReader("the last input", self._options, self._conditions, reading)
            results = reader.feed(rest.text + b"\n", has_ended=True)
            rows = concatenated(
                pl.DataFrame(), *(r for r in results if isinstance(r, pl.DataFrame))
            )
            session.feed(rows, {"position": msgspec.to_builtins(rest.end), "unfinished": None})
        session.begin_input()

    def _read(self, reader: RowReader, chunks: Chunks, *, is_file: bool) -> None:
        for chunk in chunks:
            if chunk is None:
                self._while_quiet()
            else:
                self._take(reader, reader.feed(chunk), is_file=is_file)
                self._arrived = time.time()
                self._next_peek = max(_QUIET_SECONDS, self._peek_seconds / _PEEKING_SHARE)
            if is_file and self._session.is_stopping:
                return

    def _take(self, reader: RowReader, results: Iterable[Parsed], *, is_file: bool) -> None:
        for parsed in results:
            if isinstance(parsed, str):
                self._has_noted = True
                print_notes([parsed])
            elif isinstance(parsed, NechainError):
                self._session.report(parsed)
            else:
                position = msgspec.to_builtins(reader.position) if is_file else None
                memo = self._begin(reader) | {"position": position, "unfinished": None}
                self._session.feed(parsed, memo)

    def _begin(self, reader: RowReader) -> dict[str, Any]:
        """Have the session take rows of this reading. Returns what the memo must say of it."""
        assert reader.reading is not None
        layout = reader.reading.layout
        if layout.kind == "spells":
            raise _HoldsSpellsError("spells can be watched only in a file that is given by name")
        self._session.begin(layout.kind, layout.directed, layout.multigraph)
        options = _given(self._options) or self._session.memo.get("options", "")
        return {"reading": msgspec.to_builtins(reader.reading), "options": options}

    def _while_quiet(self) -> None:
        session, began = self._session, time.time()
        if (quiet := began - self._arrived) >= self._next_peek:
            session.peek(quiet)
            self._peek_seconds = time.time() - began
            pause = max(_QUIET_SECONDS, self._peek_seconds / _PEEKING_SHARE)
            self._next_peek = quiet + max(pause, _SILENCE_GROWTH * quiet)
        session.check_overdue(self._arrived)
        session.do_what_is_due()


def _given(options: ReadOptions) -> str:
    """The reading options that differ from their defaults, as text."""
    usual = vars(ReadOptions())
    return " ".join(
        f"{name}={value}" for name, value in vars(options).items() if value != usual[name]
    )
