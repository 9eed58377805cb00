"""nechain info: how a file is read, and what it holds."""

from typing import Any

import numpy as np
import polars as pl

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import JsonFlag, print_json
from nechain.history.edge_data import EDGE_TYPE, WEIGHT
from nechain.history.events import ADD_EDGE, CONTACT, EVENT_NAMES, distinct, oriented
from nechain.history.history import History
from nechain.history.times import format_duration
from nechain.support.wording import counted, printable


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
    data = pl.DataFrame() if history.edge_data is None else history.edge_data
    weights, types = (data.get_column(name, default=None) for name in (WEIGHT, EDGE_TYPE))
    is_link = pl.Series(np.isin(history.table.event, (ADD_EDGE, CONTACT)) if data.width else [])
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
        "node_attributes": {c.name: _values(c) for c in history.node_attributes[:, 1:]} or None,
        "weights": None if weights is None else _values(weights.filter(is_link)),
        "edge_types": None if types is None else _values(types.filter(is_link)),
    }


def _values(column: pl.Series) -> dict[str, object]:
    """How many values are missing; and the range of numbers, or else the number of levels."""
    summary: dict[str, object] = {"missing": column.null_count()}
    if column.dtype.is_numeric() and column.count():
        return summary | {"min": column.min(), "max": column.max()}
    return summary | {"levels": column.drop_nulls().n_unique()}


def _shown_values(summary: dict[str, Any]) -> str:
    missing = f", {summary['missing']:,} missing" * bool(summary["missing"])
    if "levels" in summary:
        return counted(summary["levels"], "level") + missing
    return f"{summary['min']:g} to {summary['max']:g}{missing}"


def _pair_count(history: History) -> int:
    """The number of pairs that were ever linked."""
    links = history.table.where(history.table.event >= ADD_EDGE)
    source, target = oriented(links.source, links.target, history.directed)
    return len(distinct(source.astype(np.int64) * history.nodes + target))


def _shown(name: str, value: Any) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    if name == "node_attributes":
        return printable("; ".join(f"{n} ({_shown_values(each)})" for n, each in value.items()))
    if name in ("weights", "edge_types"):
        return _shown_values(value)
    if isinstance(value, dict):
        return ", ".join(f"{count:,} {event}" for event, count in value.items()) or "none"
    return f"{value:,}" if name in ("nodes", "pairs", "events", "steps") else str(value)
