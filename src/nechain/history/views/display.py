"""How a history shows itself at a prompt and in a notebook."""

import html

from nechain.history.building.frames import to_frame
from nechain.history.times import format_duration
from nechain.support.wording import counted
lazy from nechain.history.history import History

_ROWS_SHOWN = 10


def summary(history: History) -> str:
    """One line on what a history holds."""
    direction = "directed" if history.directed else "undirected"
    parts = [
        f"{direction}{' multigraph' if history.multigraph else ''} {history.kind}",
        counted(history.nodes, "node"),
        f"{counted(history.events, 'event')} at {counted(len(history.times), 'time')}",
    ]
    if len(history.times):
        start, end = history.format_time(history.start), history.format_time(history.end)
        parts[-1] += f" from {start} to {end}"
    if history.lifetime is not None:
        parts.append(f"contacts last {format_duration(history.lifetime)}")
    if history.seed is not None:
        parts.append(f"seed {history.seed}")
    return ", ".join(parts)


def as_html(history: History) -> str:
    """The summary, the notes and the first rows."""
    head = next(history.table.pieces(_ROWS_SHOWN), history.table)
    times = history.times[: head.step_count]
    rows = to_frame(head, times, history.labels, history.zoned).head(_ROWS_SHOWN)
    notes = "".join(f"<li>{html.escape(note)}</li>" for note in history.notes)
    heading = f"<p><b>History</b>: {html.escape(summary(history))}</p><ul>{notes}</ul>"
    return f"<div>{heading}<p>Its first rows:</p>{rows._repr_html_()}</div>"
