"""nechain watch: raise alerts on a live stream or a folder of snapshots."""

from pathlib import Path
from typing import Annotated

import numpy as np
from cyclopts import Parameter

from nechain.cli.common.data import NO_OPTIONS, DataOptions
from nechain.cli.common.output import HYPHENS, Switch
from nechain.cli.watching.session import Session
from nechain.cli.watching.sources import follow_folder, follow_stream
from nechain.history.times import parse_duration
from nechain.support.errors import InputError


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
        The chance of ever raising an alert on a stream with nothing wrong. By default, 0.01.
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
    session = Session(
        options.reading(),
        state=state,
        false_alarm_rate=false_alarm_rate,
        overdue_seconds=None if overdue is None else _seconds(overdue),
        save_seconds=_seconds(save_every),
        prints_scores=scores,
    )
    with session.saving_at_the_end():
        if source != "-" and Path(source).is_dir():
            follow_folder(Path(source), session, once=once)
        else:
            follow_stream(source, session)


def _seconds(duration: str) -> float:
    return float(parse_duration(duration, np.zeros(0)))
