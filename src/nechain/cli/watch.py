"""nechain watch: raise alerts on a live stream or a folder of snapshots."""

import queue
import signal
import statistics
import sys
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any

import msgspec
import numpy as np
import polars as pl
from cyclopts import Parameter

from nechain.cli.common.options import NO_OPTIONS, DataOptions
from nechain.cli.common.output import HYPHENS, Switch, as_records, print_json, print_notes
from nechain.formats import files
from nechain.formats.options import ReadOptions, first_given
from nechain.formats.snapshots.folder import SETTLING_SECONDS, Landed, SnapshotFolder
from nechain.formats.stream import LineReader, Reading
from nechain.history.building.snapshots import from_snapshots
from nechain.history.history import Kind
from nechain.history.times import parse_duration
from nechain.inference.anomalies.stretches import FALSE_ALARM_RATE, Stretch, checked_rate
from nechain.inference.watch.watch import Update, Watch
from nechain.support.errors import InputError, NechainError

_STOPS = (signal.SIGINT, signal.SIGTERM)
_CHUNK_BYTES = 1 << 18
_POLL_SECONDS = 0.25
_QUIET_SECONDS = 1.0
# Looking into the open step copies the model, so it gets at most this share of the time.
_PEEKING_SHARE = 0.1
_GAPS_KEPT, _LEAST_GAPS = 15, 2
_OVERDUE_GAPS = 2


def watch(
    source: Annotated[str, HYPHENS] = "-",
    /,
    *,
    state: Path | None = None,
    false_alarm_rate: float | None = None,
    overdue: str | None = None,
    scores: Switch = False,
    once: Switch = False,
    save_every: str = "1m",
    options: DataOptions = NO_OPTIONS,
    json: Annotated[bool, Parameter(negative=())] = True,
) -> None:
    """Print a line of JSON for each alert, as it happens. Bad input is reported and skipped.

    Example: tail -f -n +1 events.csv | nechain watch --state watch.state

    Parameters
    ----------
    source
        A folder in which snapshots land, a table of contacts or events, or - for standard input.
    state
        A file to resume from, if it exists, and to save to.
    false_alarm_rate
        The probability of ever raising an alert on a stream with nothing wrong. By default, 0.01.
    overdue
        Raise an alert if nothing arrives for so long, such as 90s. By default, a folder waits
        for twice the usual gap between its snapshots, and a stream for ever.
    scores
        Also print a line with the bits of each step.
    once
        Stop after the snapshots that are in the folder now.
    save_every
        How often to save the state. It is saved at the end too.
    json
        The output is always JSON.
    """
    if options.shaping() != NO_OPTIONS.shaping():
        raise InputError("watch takes the stream as it comes; leave out the shaping options")
    session = _Session(
        options.reading(),
        state=state,
        false_alarm_rate=false_alarm_rate,
        overdue_seconds=None if overdue is None else _seconds(overdue),
        save_seconds=_seconds(save_every),
        prints_scores=scores,
    )
    with session.saving_at_the_end():
        if source != "-" and Path(source).is_dir():
            _follow_folder(Path(source), session, once=once)
        else:
            _follow_stream(source, session)


def _seconds(duration: str) -> float:
    return float(parse_duration(duration, np.zeros(0)))


@dataclass
class _Session:
    """One run of the command: what it prints, and when it saves.

    `watch` is None until the input, or a saved state, has shown the type of the stream.
    """

    options: ReadOptions
    state: Path | None
    false_alarm_rate: float | None
    overdue_seconds: float | None
    save_seconds: float
    prints_scores: bool

    def __post_init__(self) -> None:
        self.watch: Watch | None = None
        self.memo: dict[str, Any] = {}
        self._saved_at, self._is_saved, self._is_whole = time.monotonic(), True, True
        if self.false_alarm_rate is not None:
            checked_rate(self.false_alarm_rate)
        if self.state is not None and self.state.exists():
            self.watch = Watch.load(self.state)
            self.memo = self.watch.memo
            if self.false_alarm_rate not in (None, self.watch.false_alarm_rate):
                raise InputError(
                    f"{self.state}: was saved with a false-alarm rate of "
                    f"{self.watch.false_alarm_rate}; keep that, or start a new state"
                )
        elif self.state is not None and not self.state.parent.is_dir():
            raise InputError(f"{self.state}: the folder {self.state.parent} does not exist")

    def begin(self, kind: Kind, directed: bool | None, multigraph: bool) -> None:
        """Start a watch of this sort, or check that the saved one is. None is either direction."""
        if self.watch is None:
            self.watch = Watch(
                kind=kind,
                directed=directed is not False,
                multigraph=multigraph,
                false_alarm_rate=self.false_alarm_rate or FALSE_ALARM_RATE,
            )
            self.watch.memo = self.memo
        saved = self.watch.stream_type
        if (kind, multigraph) != (saved.kind, saved.multigraph) or directed == (not saved.directed):
            sort = f"{'' if saved.directed else 'un'}directed{' multigraph' * saved.multigraph}"
            raise InputError(
                f"{self.state}: was saved from {sort} {saved.kind}, and this input is not; "
                "give the same reading options as before"
            )

    def feed(self, rows: pl.DataFrame, memo: Mapping[str, Any], *, whole: bool) -> pl.DataFrame:
        """Score rows and print what follows. Returns the rows that came too late."""
        assert self.watch is not None
        with self._changing():
            update = self.watch.feed(rows, whole=whole)
            self.memo.update(memo)
            self._print(update)
        self.save_if_due()
        return update.late

    def peek(self) -> None:
        """Print the alerts that the open step raises already."""
        if self.watch is not None:
            with self._changing():
                self._print_alerts(self.watch.peek())

    def finish(self) -> None:
        """Print what was held back for more input."""
        if self.watch is not None:
            with self._changing():
                self._print(self.watch.finish())
            print_notes(self.watch.notes)

    def check_overdue(self, since: float, usual_limit: float | None = None) -> None:
        """Raise one alert for each wait that has gone on too long. `since` is a Unix time."""
        limit, waited = self.overdue_seconds or usual_limit, time.time() - since
        if limit is not None and waited > limit and self.memo.get("overdue_since") != since:
            self.memo["overdue_since"], self._is_saved = since, False
            seconds = {"waited_seconds": round(waited, 1), "limit_seconds": limit}
            _emit({"type": "overdue", "last_file": self.memo.get("last_file"), **seconds})

    def save_if_due(self) -> None:
        """Save, if it has been long enough."""
        if time.monotonic() - self._saved_at >= self.save_seconds:
            self._save()

    @contextmanager
    def saving_at_the_end(self) -> Iterator[None]:
        """Save however the block ends, unless it leaves a step half done or its alert unsent."""
        try:
            yield
        finally:
            if self._is_whole:
                self._save()

    def _save(self) -> None:
        if self.state is not None and self.watch is not None and not self._is_saved:
            self.watch.save(self.state)
            self._saved_at, self._is_saved = time.monotonic(), True

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Put off a first Ctrl-C until the state is whole again, so that it can be saved."""
        stops: list[int] = []

        def put_off(number: int, _: object) -> None:
            stops.append(number)
            if len(stops) > 1:
                raise KeyboardInterrupt

        usual = {stop: signal.signal(stop, put_off) for stop in _STOPS if self.state is not None}
        self._is_whole = self._is_saved = False
        try:
            yield
            self._is_whole = True
        finally:
            for stop, handler in usual.items():
                signal.signal(stop, handler)
        if stops:
            raise KeyboardInterrupt

    def _print(self, update: Update) -> None:
        if self.prints_scores:
            for record in as_records(update.scores):
                print_json({"type": "score", **record})
            sys.stdout.flush()
        self._print_alerts(update.alerts)

    def _print_alerts(self, alerts: list[Stretch]) -> None:
        for alert in alerts:
            _emit({"type": "atypical", **alert.to_dict()})


def _emit(alert: Mapping[str, object]) -> None:
    print_json(alert)
    sys.stdout.flush()


def _follow_stream(source: str, session: _Session) -> None:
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


def _follow_folder(path: Path, session: _Session, *, once: bool) -> None:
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


def _take_lines(name: str, reader: LineReader, chunk: bytes, session: _Session) -> None:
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


def _take_snapshot(landed: Landed, session: _Session) -> None:
    options, snapshot, memo = session.options, landed.snapshot, session.memo
    directed = first_given(options.directed, snapshot.directed)
    if session.watch is None:
        multigraph = bool(first_given(options.multigraph, snapshot.multigraph))
        first = from_snapshots(landed.rows, directed=directed, multigraph=multigraph)
        print_notes(first.notes)
        session.begin("snapshots", first.directed, multigraph)
    else:
        session.begin("snapshots", options.directed, session.watch.stream_type.multigraph)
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
