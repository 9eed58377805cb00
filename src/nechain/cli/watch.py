"""nechain watch: raise alerts on a live stream, a log or a folder of snapshots."""

from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from nechain.cli.common.options import NO_OPTIONS, DataOptions
from nechain.cli.common.output import HYPHENS, Switch
from nechain.cli.watching.session import Session, WatchOptions
from nechain.cli.watching.snapshots import watch_folder
from nechain.cli.watching.tables import TableWatcher
from nechain.formats.live.filters import Condition
from nechain.history.times import parse_duration
from nechain.inference.anomalies.stretches import checked_rate
from nechain.support.errors import InputError


def watch(
    source: Annotated[str, HYPHENS] = "-",
    /,
    *,
    state: Path | None = None,
    follow: Switch = False,
    lateness: str | None = None,
    where: Annotated[tuple[str, ...], Parameter(negative=(), show_default=False)] = (),
    baseline: Path | None = None,
    false_alarm_rate: float | None = None,
    overdue: str | None = None,
    scores: Switch = False,
    metrics: Path | None = None,
    once: Switch = False,
    save_every: str = "1m",
    capacity: int | None = None,
    options: DataOptions = NO_OPTIONS,
    json: Annotated[bool, Parameter(negative=())] = True,
) -> None:
    """Print a line of JSON for each alert, as it happens. Bad input is reported and skipped.

    Example: nechain watch conn.log --follow --state conn.state

    Parameters
    ----------
    source
        A table of contacts or events, a folder in which snapshots land, or - for standard input.
    state
        A file to resume from, if it exists, and to save to. Each row then counts once, however
        the watch is stopped and fed again.
    follow
        Keep reading a file as it grows and is rotated.
    lateness
        How long to wait for rows that are out of order, such as 5m. By default it is learnt.
    where
        Keep only the rows where a column meets a condition: proto=tcp,udp, port!=53 or
        'bytes>1000'. May be repeated.
    baseline
        A saved state to judge the input by. Its idea of what is usual stays frozen.
    false_alarm_rate
        The probability of ever raising an alert on a stream with nothing wrong. By default, 0.01.
    overdue
        Raise an alert if nothing arrives for so long, such as 90s. By default, a folder waits
        for twice the usual gap between its snapshots, and a stream for ever.
    scores
        Also print a line with the bits and the anomaly score of each step.
    metrics
        A file to keep up to date with the watch's own figures, in Prometheus's text format.
    once
        Stop after the snapshots that are in the folder now.
    save_every
        How often to save the state. It is saved at the end too, and rows are logged in between.
    capacity
        How many nodes and pairs the model may know before it forgets all but the latest. By
        default, 524288.
    json
        The output is always JSON.
    """
    is_folder = source != "-" and Path(source).is_dir()
    if is_folder and where:
        raise InputError("--where goes with a table, not with a folder of snapshots")
    if options.node_attributes is not None:
        raise InputError("the watch uses no node attributes; leave out --node-attributes")
    if follow and once:
        raise InputError("give --follow or --once, not both")
    if capacity is not None and capacity < 1:
        raise InputError(f"--capacity must be positive, not {capacity}")
    written = [path.resolve() for path in (state, metrics, baseline) if path is not None]
    if len({*written, Path(source).resolve()}) <= len(written):
        raise InputError("the source, --state, --baseline and --metrics must be different files")
    conditions, reading = [Condition.parse(text) for text in where], options.reading()
    session = Session(
        WatchOptions(
            state=state,
            baseline=baseline,
            metrics=metrics,
            false_alarm_rate=None if false_alarm_rate is None else checked_rate(false_alarm_rate),
            lateness=lateness,
            capacity=capacity,
            shaping=options.shaping(),
            overdue_seconds=None if overdue is None else _seconds(overdue),
            save_seconds=_seconds(save_every),
            prints_scores=scores,
        )
    )
    with session.running():
        if is_folder:
            watch_folder(Path(source), session, reading, once=once)
        else:
            TableWatcher(session, reading, conditions).watch(source, follow=follow)


def _seconds(duration: str) -> float:
    return float(parse_duration(duration, np.zeros(0)))
