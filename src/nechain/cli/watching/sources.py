"""Following a stream of lines, or a folder of snapshots, by the wall clock."""

import queue
import statistics
import threading
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import msgspec

from nechain.cli.common.output import print_notes
from nechain.cli.watching.session import Session
from nechain.formats import files
from nechain.formats.incoming.folder import SETTLING_SECONDS, Landed, SnapshotFolder
from nechain.formats.incoming.lines import LineReader
from nechain.formats.options import first_given
from nechain.formats.tables.batches import Reading
from nechain.history.building.snapshots import from_snapshots
from nechain.support.errors import NechainError

_CHUNK_BYTES = 1 << 18
_POLL_SECONDS = 0.25
_QUIET_SECONDS = 1.0
# Looking into the open step copies the model, so it gets at most this share of the time.
_PEEKING_SHARE = 0.1
_GAPS_KEPT, _LEAST_GAPS = 15, 2
_OVERDUE_GAPS = 2


def follow_stream(source: str, session: Session) -> None:
    """Score a table's lines until it ends."""
    name = files.display_name(source)
    earlier = msgspec.convert(session.memo.get("reading"), Reading | None)
    reader = LineReader(name, session.options, earlier)
    arrived, has_peeked, quiet = time.time(), True, _QUIET_SECONDS
    for chunk in _chunks(source):
        if chunk is not None:
            _take_lines(name, reader, chunk, session)
            arrived, has_peeked = time.time(), False
            continue
        if not has_peeked and (began := time.time()) - arrived >= quiet:
            session.peek()
            has_peeked, quiet = True, max(_QUIET_SECONDS, (time.time() - began) / _PEEKING_SHARE)
        session.check_overdue(arrived)
        session.save_if_due()
    session.finish()


def follow_folder(path: Path, session: Session, *, once: bool) -> None:
    """Score each snapshot as it lands."""
    session.options.require_kind(str(path), "snapshots")
    memo, began = session.memo, time.time()
    options = replace(session.options, node_key=session.options.node_key or memo.get("node_key"))
    folder = SnapshotFolder(path, options, memo.get("last_file"))
    while True:
        for found in folder.look():
            if isinstance(found, NechainError):
                print_notes([f"skipped {found}"])
            else:
                _take_snapshot(found, session)
        gaps = memo.get("gaps", [])
        usual = _OVERDUE_GAPS * statistics.median(gaps) if len(gaps) >= _LEAST_GAPS else None
        if not folder.is_waiting:
            session.check_overdue(memo.get("landed", began), usual)
            if once:
                return session.finish()
        session.save_if_due()
        time.sleep(_POLL_SECONDS)


def _take_lines(name: str, reader: LineReader, chunk: bytes, session: Session) -> None:
    for parsed in reader.feed(chunk):
        if isinstance(parsed, NechainError):
            print_notes([f"skipped {parsed}"])
        elif reader.reading is not None:
            layout = reader.reading.layout
            session.begin(layout.kind, layout.directed, layout.multigraph)
            memo = {"reading": msgspec.to_builtins(reader.reading)}
            late = session.feed(parsed, memo, whole=False)
            cause = "its time is before that of the rows above"
            print_notes(f"skipped {name}, row {row}: {cause}" for row in late["row"])


def _take_snapshot(landed: Landed, session: Session) -> None:
    options, snapshot, memo = session.options, landed.snapshot, session.memo
    directed = first_given(options.directed, snapshot.directed)
    if session.watch is None:
        multigraph = bool(first_given(options.multigraph, snapshot.multigraph))
        first = from_snapshots(landed.rows, directed=directed, multigraph=multigraph)
        print_notes(first.notes)
        session.begin("snapshots", first.directed, multigraph)
    else:
        session.begin("snapshots", options.directed, session.watch.shape.multigraph)
    due = _seconds_of(landed)
    gap = due - memo.get("due", due)
    # Files that come all at once say nothing of the usual gap.
    gaps = [*memo.get("gaps", []), *[gap] * (gap >= SETTLING_SECONDS)][-_GAPS_KEPT:]
    facts = {"last_file": landed.name, "landed": landed.changed, "due": due, "gaps": gaps}
    node_key = memo.get("node_key") or snapshot.node_key
    session.feed(landed.rows, facts | {"node_key": node_key}, whole=True)


def _seconds_of(landed: Landed) -> float:
    """The Unix time in a snapshot's name if that is a date, or else when it landed."""
    times = landed.rows["time"][:1]
    return float(times.dt.epoch("ms")[0] / 1000) if times.dtype.is_temporal() else landed.changed


def _chunks(source: str) -> Iterator[bytes | None]:
    """Bytes as they arrive, None while none do, and lastly no bytes."""
    waiting: queue.Queue[bytes | OSError] = queue.Queue(4)

    def read(stream: Any) -> None:
        try:
            while chunk := stream.read(_CHUNK_BYTES):
                waiting.put(chunk)
            waiting.put(b"")
        except OSError as error:
            waiting.put(error)

    with files.open_bytes(source) as stream:
        # A buffer would wait to be filled, and a thread stuck in one would hold its lock at exit.
        threading.Thread(target=read, args=[getattr(stream, "raw", stream)], daemon=True).start()
        chunk: bytes | OSError | None = None
        while chunk != b"":
            try:
                chunk = waiting.get(timeout=_POLL_SECONDS)
            except queue.Empty:
                chunk = None
            if isinstance(chunk, OSError):
                raise chunk
            yield chunk
