"""A folder in which whole snapshots land, each named for its time."""

import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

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
_UNFINISHED = (".tmp", ".part", ".partial", "~")


class Landed(NamedTuple):
    """A snapshot, its rows of time, source and target, and when its file last changed."""

    name: str
    snapshot: Snapshot
    rows: pl.DataFrame
    changed: float


class SnapshotFolder:
    """Gives each new file once, in order of time, after the file named `last`."""

    def __init__(self, folder: Path, options: ReadOptions, last: str | None = None) -> None:
        self._folder, self._options = folder, options
        self._last = None if last is None else self._time(last)
        self._done: set[str] = set()
        # A file that could not be read is tried again once it has changed.
        self._failed: dict[str, float] = {}
        self._is_first_look = True
        self.is_waiting = False

    def look(self) -> Iterator[Landed | NechainError]:
        """What has landed since the last look. `is_waiting` then says if a file is unfinished."""
        timed = []
        for name in self._new_names():
            try:
                when = self._time(name)
                if self._last is None or (when[0] == self._last[0] and when > self._last):
                    timed.append((when, name))
                    continue
                if not self._is_first_look:
                    raise InputError(f"{self._folder / name}: its time is not after the last one's")
            except NechainError as error:
                yield error
            self._done.add(name)
        self._is_first_look = self.is_waiting = False
        for when, name in sorted(timed):
            if self._last is not None and (when[0] != self._last[0] or when <= self._last):
                continue  # The next look reports it.
            yield from self._read(name, when)
            if self.is_waiting:
                return

    def _new_names(self) -> list[str]:
        pattern = self._options.name_pattern
        return [
            path.name
            for path in self._folder.iterdir()
            if path.name not in self._done
            and not (is_incidental(name := PurePosixPath(path.name)) or path.is_dir())
            and not path.name.endswith(_UNFINISHED)
            and (not pattern or matches(name, pattern))
        ]

    def _time(self, name: str) -> tuple[bool, Any]:
        with naming(str(self._folder)):
            times, _ = from_series(pl.Series([time_of_name(name, self._options.name_pattern)]))
        return is_dated(times), times[0]

    def _read(self, name: str, when: tuple[bool, Any]) -> Iterator[Landed | NechainError]:
        path, changed = self._folder / name, 0.0
        try:
            status = path.stat()
            changed = max(status.st_mtime, status.st_ctime)
            self.is_waiting = 0 <= time.time() - changed < SETTLING_SECONDS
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
        self._done.add(name)
        self._last = when
        yield Landed(name, snapshot, _rows(moment, snapshot), changed)


def _rows(moment: Any, snapshot: Snapshot) -> pl.DataFrame:
    """The last row has neither end, so that even an empty snapshot has its time."""
    nodes = [] if snapshot.nodes is None else [snapshot.nodes.to_frame("source")]
    edges = snapshot.edges.cast(pl.String) if snapshot.is_text else snapshot.edges
    parts = [edges.select("source", "target"), *nodes, pl.DataFrame({"source": [None]})]
    return pl.concat(parts, how="diagonal_relaxed").with_columns(
        time=pl.lit(pl.Series([moment])).first()
    )
