"""Watching a folder in which snapshots land."""

import statistics
import time
from dataclasses import replace
from pathlib import Path

from nechain.cli.common.output import print_notes
from nechain.cli.watching.session import Session
from nechain.formats.live.folder import SETTLING_SECONDS, Landed, SnapshotFolder
from nechain.formats.live.inputs import POLL_SECONDS
from nechain.formats.options import ReadOptions, first_given
from nechain.history.building.snapshots import from_snapshots
from nechain.support.errors import NechainError

_GAPS_KEPT, _LEAST_GAPS = 15, 2
_OVERDUE_GAPS = 2


def watch_folder(path: Path, session: Session, options: ReadOptions, *, once: bool) -> None:
    """Score each snapshot as it lands."""
    options.require_kind(str(path), "snapshots")
    memo, began = session.memo, time.time()
    options = replace(options, node_key=options.node_key or memo.get("node_key"))
    folder = SnapshotFolder(path, options, memo.get("last_file"), memo.get("known_files"))
    while not session.is_stopping:
        for found in folder.look(lambda: _usual_gap(session)):
            if isinstance(found, NechainError):
                session.report(found)
            else:
                _take_snapshot(found, session, options)
            if session.is_stopping:
                break
        session.save(known_files=sorted(folder.known))
        if not folder.is_waiting or folder.is_held_open:
            gap = _usual_gap(session)
            session.check_overdue(memo.get("landed", began), gap and _OVERDUE_GAPS * gap)
            if once and not session.is_stopping:
                session.finish()
                return
        session.do_what_is_due()
        time.sleep(POLL_SECONDS)


def _usual_gap(session: Session) -> float | None:
    gaps: list[float] = session.memo.get("gaps", [])
    return statistics.median(gaps) if len(gaps) >= _LEAST_GAPS else None


def _take_snapshot(landed: Landed, session: Session, options: ReadOptions) -> None:
    snapshot, memo = landed.snapshot, session.memo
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
    # Until the look is over, the files up to the last one are taken to be known.
    session.feed(landed.rows, facts | {"node_key": node_key, "known_files": None}, whole=True)


def _seconds_of(landed: Landed) -> float:
    """The Unix time in a snapshot's name if that is a date, or else when it landed."""
    times = landed.rows["time"][:1]
    return float(times.dt.epoch("ms")[0] / 1000) if times.dtype.is_temporal() else landed.changed
