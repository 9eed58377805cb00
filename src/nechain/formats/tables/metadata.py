"""What a table says of itself, in comments and in constant columns."""

from collections.abc import Sequence
from typing import Any

import polars as pl

from nechain.formats.tables.known_layouts import known_facts
from nechain.history.content import KINDS

LIFETIME_COLUMN = "contact_lifetime"
_TRUTHS = {"true": True, "false": False}
# A column of one of these names that holds one of these values throughout sets a field of Layout.
_MARKERS: dict[str, tuple[str, dict[str, Any]]] = {
    "kind": ("kind", {kind: kind for kind in KINDS}),
    "directed": ("directed", _TRUTHS),
    "multigraph": ("multigraph", _TRUTHS),
    "type": ("directed", {"directed": True, "undirected": False}),
}


def commented_facts(preamble: Sequence[str]) -> dict[str, Any]:
    """The direction that KONECT's first line or a SNAP comment states."""
    return known_facts(preamble, ())


def marked_facts(frame: pl.DataFrame) -> tuple[dict[str, Any], tuple[str, ...]]:
    """What constant columns say of the whole history, and which columns those are."""
    facts: dict[str, Any] = {}
    markers = []
    for name in frame.columns:
        key = name.strip().lower()
        if key not in (*_MARKERS, LIFETIME_COLUMN) or frame[name].dtype.is_nested():
            continue
        first = frame[name].first(ignore_nulls=True)
        if key in _MARKERS and str(first).lower() not in _MARKERS[key][1]:
            continue
        values = frame[name].drop_nulls().unique().cast(pl.String).str.to_lowercase().unique()
        if key == LIFETIME_COLUMN and len(values) == 1:
            facts["lifetime"] = values.item()
            markers.append(name)
        elif key in _MARKERS and len(values) and set(values) <= _MARKERS[key][1].keys():
            field, meanings = _MARKERS[key]
            if len(values) == 1:
                facts[field] = meanings[values.item()]
                markers.append(name)
    return facts, tuple(markers)
