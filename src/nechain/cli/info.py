"""nechain info: how a file is read, and what it holds."""

import numpy as np

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import JsonFlag, print_json
from nechain.history.events import ADD_EDGE, EVENT_NAMES, distinct, oriented
from nechain.history.history import History
from nechain.history.times import format_duration


def info(data: DataPath, /, *, options: DataOptions = NO_OPTIONS, json: JsonFlag = False) -> None:
    """Say how a file is read and what it holds.

    Example: nechain info messages.csv --undirected --from 2024-03-01
    """
    history = load(data, options)
    facts = _facts(history)
    if json:
        print_json({**facts, "notes": history.notes})
        return
    width = max(map(len, facts))
    for name, value in facts.items():
        if value is not None:
            print(f"{name.replace('_', ' '):<{width}}  {_shown(name, value)}")


def _facts(history: History) -> dict[str, object]:
    counts = np.bincount(history.table.event, minlength=len(EVENT_NAMES)).tolist()
    interval = history.sampling_interval
    return {
        "kind": history.kind,
        "directed": history.directed,
        "multigraph": history.multigraph,
        "nodes": history.nodes,
        "pairs": _pair_count(history),
        "events": history.events,
        "by_event": {name: count for name, count in zip(EVENT_NAMES, counts, strict=True) if count},
        "steps": len(history.times),
        "start": history.format_time(history.start),
        "end": history.format_time(history.end),
        "sampling_interval": None if interval is None else format_duration(interval),
        "lifetime": format_duration(history.contact_lifetime) if history.has_contacts else None,
    }


def _pair_count(history: History) -> int:
    """The number of pairs that were ever linked."""
    links = history.table.where(history.table.event >= ADD_EDGE)
    source, target = oriented(links.source, links.target, history.directed)
    return len(distinct(source.astype(np.int64) * history.nodes + target))


def _shown(name: str, value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, dict):
        return ", ".join(f"{count:,} {event}" for event, count in value.items()) or "none"
    return f"{value:,}" if name in ("nodes", "pairs", "events", "steps") else str(value)
