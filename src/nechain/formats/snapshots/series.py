"""A history from a series of snapshots: files in a folder or an archive, or graphs in memory."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path, PurePosixPath

import polars as pl

from nechain.formats.columns.time_cells import alike
from nechain.formats.files import File, display_name, read_file
from nechain.formats.graph_data import NodeAttributes, light_edges_note
from nechain.formats.options import ReadOptions
from nechain.formats.snapshots.names import NameTime, matches, time_of_name, times_of_names
from nechain.formats.snapshots.snapshot import Snapshot, parse_snapshot
from nechain.formats.source import Built, naming
from nechain.history.building.snapshots import SnapshotBuilder
from nechain.support import progress
from nechain.support.errors import InputError
from nechain.support.wording import counted, listed, quoted


class SnapshotSeries:
    """Snapshots gathered one at a time. Their times are needed only at the end."""

    def __init__(self, name: str, options: ReadOptions) -> None:
        options.require_kind(name, "snapshots")
        self._name, self._options = name, options
        self._builder = SnapshotBuilder(multigraph=bool(options.multigraph))
        self._formats: set[str] = set()
        self._directions: set[bool] = set()
        self._omitted: set[str] = set()
        self._attributes = NodeAttributes()
        self._merged = self._empty = self._light_edges = self.count = 0
        self._has_own_times = self._is_text = False
        self.node_key = options.node_key

    def add(self, snapshot: Snapshot) -> None:
        """Take the next snapshot."""
        if self.count == 0 and snapshot.multigraph and self._options.multigraph is None:
            self._builder = SnapshotBuilder(multigraph=True)
        with naming(self._name):
            self._builder.add(self.count, snapshot.edges, snapshot.nodes)
        self.count += 1
        self.node_key = self.node_key or snapshot.node_key
        self._formats.add(snapshot.format)
        self._omitted |= snapshot.omitted
        self._has_own_times |= snapshot.has_own_times
        self._is_text |= snapshot.is_text
        self._merged += snapshot.merged
        self._light_edges += snapshot.light_edges
        self._attributes.add(snapshot.node_values)
        self._empty += snapshot.edges.is_empty() and (
            snapshot.nodes is None or snapshot.nodes.is_empty()
        )
        if snapshot.directed is not None:
            self._directions.add(snapshot.directed)

    def built(self, times: pl.Series) -> Built:
        """The history, given the time of each snapshot in the order that they were added."""
        directed = self._options.direction(self._name, self._directions)
        # A matrix of zeros and ones comes without weights, even among matrices that have them.
        usual_weight = 1.0 if self._formats == {"matrix"} else None
        history = self._builder.build(
            times=times, directed=directed, as_text=self._is_text, usual_weight=usual_weight
        )
        how = f"{self.count:,} of them ({', '.join(sorted(self._formats))})"
        if self.node_key is not None:
            how += f", nodes matched by {quoted(self.node_key)}"
        unused = self._omitted | self._attributes.unused
        omitted = (f"the data in {listed(sorted(unused))}",) if unused else ()
        notes = [*light_edges_note(self._light_edges, self._options.min_weight)]
        if self._merged:
            notes.append(f"merged {counted(self._merged, 'node')} whose key repeats in a snapshot")
        if self._empty:
            notes.append(f"took {counted(self._empty, 'snapshot')} with no node for an empty graph")
        if self._has_own_times:
            notes.append("the rows' own times are not used; to use them, give --kind contacts")
        return Built(self._name, self._attributes.attached(history), how, omitted, tuple(notes))


def read_snapshot(path: str | os.PathLike[str], options: ReadOptions) -> tuple[NameTime, Snapshot]:
    """The time that one snapshot file's name gives, and its graph."""
    with naming(display_name(path)):
        time = time_of_name(Path(path).name, options.name_pattern)
    return time, parse_snapshot(read_file(path), options)


def read_snapshots(name: str, files: Iterable[File], options: ReadOptions) -> Built:
    """The history of files that each state their time, or are named for it."""
    series = SnapshotSeries(name, options)
    paths: list[PurePosixPath] = []
    stated: list[pl.Series] = []
    with progress.task(f"Reading {name}") as advance:
        for file in files:
            snapshot = parse_snapshot(file, replace(options, node_key=series.node_key))
            series.add(snapshot)
            stated += [] if snapshot.time is None else [snapshot.time]
            paths.append(file.path)
            advance(1)
    stated = alike(stated, name) if len(stated) == len(paths) else []
    with naming(name):
        times = (
            pl.concat(stated) if stated else pl.Series(times_of_names(paths, options.name_pattern))
        )
        if (repeats := times.is_duplicated()).any():
            first, second, *_ = (times == times.filter(repeats)[0]).arg_true()
            raise InputError(
                f"{quoted(paths[first])} and {quoted(paths[second])} have the same time, "
                f"{times[first]}; --name-pattern says which files to read and where their time is"
            )
    return series.built(times)


def picked(files: Iterable[File], pattern: str | None) -> Iterator[File]:
    """The files whose names match the pattern, if there is one."""
    return (file for file in files if not pattern or matches(file.path, pattern))
