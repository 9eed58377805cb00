"""A folder in which whole snapshots land, each named for its time."""

import os
import stat
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.formats.files import is_incidental
from nechain.formats.options import ReadOptions
from nechain.formats.snapshots.names import matches, time_of_name
from nechain.formats.snapshots.series import read_snapshot
from nechain.formats.snapshots.snapshot import Snapshot
from nechain.formats.source import naming
from nechain.history.times import from_series, is_dated
from nechain.support.errors import InputError, NechainError

# A file that has changed within so many seconds may still be being written.
SETTLING_SECONDS = 1.0
# A writer may pause. So a file waits this many times as long if it is much smaller than the one
# before, or if it ends within a line and the one before did not.
_PATIENCE_IF_SMALLER, _PATIENCE_IF_CUT = 5, 60
_USUAL_SHARE_OF_SIZE = 0.9
# Time zones put a right date at most this far ahead of the machine's clock.
_MOST_AHEAD = np.timedelta64(1, "D")
# A date beyond that is wild if it is this many times further from the last than is usual.
_FAR_GAPS = 16
_UNFINISHED = (".tmp", ".part", ".partial", "~")


class Landed(NamedTuple):
    """A snapshot, its rows of time, source and target, and when its file last changed."""

    name: str
    snapshot: Snapshot
    rows: pl.DataFrame
    changed: float


class _Outline(NamedTuple):
    """What shows, without parsing it, whether a file may be incomplete."""

    size: int
    ends_a_line: bool

    @classmethod
    def of(cls, path: Path) -> _Outline:
        with path.open("rb") as file:
            size = file.seek(0, os.SEEK_END)
            file.seek(max(size - 1, 0))
            return cls(size, file.read(1) == b"\n")


class SnapshotFolder:
    """Gives each new file once, in order of time, after the file named `last`.

    `known` names the files that an earlier run has dealt with. Without it, all up to `last` are.
    """

    def __init__(
        self,
        folder: Path,
        options: ReadOptions,
        last: str | None = None,
        known: Iterable[str] | None = None,
    ) -> None:
        self._folder, self._options = folder, options
        self._last = None if last is None else self._time(last)
        self.known = set(known or ())
        self._reports_late = known is not None
        # A file that could not be read is tried again once it has changed.
        self._failed: dict[str, float] = {}
        self._last_file: tuple[Path, _Outline] | None = None
        if last is not None:
            with suppress(OSError):
                self._last_file = folder / last, _Outline.of(folder / last)
        # Whether a file may still be being written, and whether a program has it open for that.
        self.is_waiting = self.is_held_open = False

    def look(self, usual_gap: Callable[[], float | None]) -> Iterator[Landed | NechainError]:
        """What has landed since the last look. `usual_gap` gives the seconds between snapshots."""
        yield from self._changed_since_read()
        timed = []
        for name in self._new_names():
            try:
                when = self._time(name)
                if self._is_next(when):
                    timed.append((when, name))
                    continue
                if self._reports_late:
                    raise InputError(
                        f"{self._folder / name}: came late, after a snapshot of a later time or "
                        "the same time had been judged"
                    )
            except NechainError as error:
                yield error
            self.known.add(name)
        self._reports_late, self.is_waiting, self.is_held_open = True, False, False
        is_new = any(name not in self._failed for _, name in timed)
        being_written = _open_for_writing(self._folder) if is_new else set()
        timed.sort()
        for when, name in timed:
            if self._is_wild(when, usual_gap()):
                if name not in self._failed:
                    self._failed[name] = 0.0
                    yield InputError(f"{self._folder / name}: its date is far in the future")
                continue
            self.is_waiting = self.is_held_open = name in being_written
            if not self.is_waiting and self._is_next(when):  # Else the next look reports it.
                yield from self._read(name, when, is_newest=name == timed[-1][1])
            if self.is_waiting:
                return

    def _is_next(self, when: tuple[bool, Any]) -> bool:
        return self._last is None or (when[0] == self._last[0] and when > self._last)

    def _is_wild(self, when: tuple[bool, Any], usual_gap: float | None) -> bool:
        """Whether a date is in the future, and so far ahead that it would make all others late."""
        if self._last is None or usual_gap is None or not (when[0] and self._last[0]):
            return False
        gap = (when[1] - self._last[1]) / np.timedelta64(1, "s")
        now = np.datetime64(int(time.time()), "s")
        return bool(when[1] > now + _MOST_AHEAD and gap > _FAR_GAPS * usual_gap)

    def _changed_since_read(self) -> Iterator[NechainError]:
        if self._last_file is not None:
            path, outline = self._last_file
            with suppress(OSError):
                if path.stat().st_size != outline.size:
                    self._last_file = None
                    yield InputError(f"{path}: has changed since it was judged")

    def _settling_seconds(self, outline: _Outline) -> float:
        if self._last_file is None:
            return SETTLING_SECONDS
        usual = self._last_file[1]
        if usual.ends_a_line and not outline.ends_a_line and outline.size:
            return _PATIENCE_IF_CUT * SETTLING_SECONDS
        is_smaller = outline.size < _USUAL_SHARE_OF_SIZE * usual.size
        return (_PATIENCE_IF_SMALLER if is_smaller else 1) * SETTLING_SECONDS

    def _new_names(self) -> list[str]:
        pattern, paths = self._options.name_pattern, list(self._folder.iterdir())
        self.known &= {path.name for path in paths}
        return [
            path.name
            for path in paths
            if path.name not in self.known
            and not (is_incidental(name := PurePosixPath(path.name)) or path.is_dir())
            and not path.name.endswith(_UNFINISHED)
            and (not pattern or matches(name, pattern))
        ]

    def _time(self, name: str) -> tuple[bool, Any]:
        with naming(str(self._folder)):
            times, _ = from_series(pl.Series([time_of_name(name, self._options.name_pattern)]))
        return is_dated(times), times[0]

    def _read(
        self, name: str, when: tuple[bool, Any], *, is_newest: bool
    ) -> Iterator[Landed | NechainError]:
        path, changed = self._folder / name, 0.0
        try:
            status = path.stat()
            changed = max(status.st_mtime, status.st_ctime)
            outline = _Outline.of(path)
            # Once a later snapshot has landed, the writer has moved on.
            settling = self._settling_seconds(outline) if is_newest else SETTLING_SECONDS
            self.is_waiting = 0 <= time.time() - changed < settling
            if self.is_waiting or self._failed.get(name) == changed:
                return
            moment, snapshot = read_snapshot(path, self._options)
        except (NechainError, OSError) as error:
            if self._failed.get(name) != changed:
                yield (
                    error
                    if isinstance(error, NechainError)
                    else InputError(f"{path}: {error.strerror}")
                )
            self._failed[name] = changed
            return
        self._options = replace(self._options, node_key=self._options.node_key or snapshot.node_key)
        self.known.add(name)
        self._last, self._last_file = when, (path, outline)
        yield Landed(name, snapshot, _rows(moment, snapshot), changed)


def _rows(moment: Any, snapshot: Snapshot) -> pl.DataFrame:
    """The last row has neither end, so that even an empty snapshot has its time."""
    nodes = [] if snapshot.nodes is None else [snapshot.nodes.to_frame("source")]
    edges = snapshot.edges.cast(pl.String) if snapshot.is_text else snapshot.edges
    parts = [edges.select("source", "target"), *nodes, pl.DataFrame({"source": [None]})]
    return pl.concat(parts, how="diagonal_relaxed").with_columns(
        time=pl.lit(pl.Series([moment])).first()
    )


def _open_for_writing(folder: Path) -> set[str]:
    """The names of a folder's files that Linux shows a program to have open for writing."""
    names, folder = set(), folder.resolve()
    for link in Path("/proc").glob("[0-9]*/fd/*"):
        with suppress(OSError):
            if link.lstat().st_mode & stat.S_IWUSR and (file := link.readlink()).parent == folder:
                names.add(file.name)
    return names
