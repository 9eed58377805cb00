"""The archives that pin format version 2, and how each was made.

Beside each is a JSON file of what it means. They must decode to that for ever.
`python -m tests.archive.golden.version_2.make` writes any that is missing; never delete one to make
a test pass.
"""

import datetime as dt
import json
from pathlib import Path
from unittest.mock import patch

import polars as pl

import nechain as nc
from nechain.archive.tables import pages

FOLDER = Path(__file__).parent
PEOPLE = pl.DataFrame(
    {
        "id": ["a", "b", "c"],
        "team": ["red", None, "blue"],
        "age": [31, 45, None],
        "height": [1.5, None, 1.75],
        "senior": [True, False, None],
        "born": [dt.date(1990, 1, 2), None, dt.date(1985, 6, 7)],
    }
)
# Name: the table, whether it is kept, and the options with which it is read.
CASES = {
    "contacts": ("contacts.csv", True, {"node_attributes": PEOPLE}),
    "contacts-alone": ("contacts.csv", False, {"directed": False}),
    "snapshots": ("snapshots.csv", True, {"kind": "snapshots"}),
    "snapshots-alone": ("snapshots.csv", False, {"kind": "snapshots", "node_attributes": PEOPLE}),
    "events": ("events.jsonl", True, {}),
    "events-alone": ("events.jsonl", False, {}),
    "spells": ("spells.csv", True, {}),
    "days": ("days.csv", True, {}),
}


def make(name):
    table, is_kept, options = CASES[name]
    source = FOLDER / table if is_kept else nc.read(FOLDER / table, **options)
    with patch.object(pages, "PAGE_ROWS", 2):
        return nc.compress(source, fast=True, block_events=3, **(options if is_kept else {}))


def meaning(history):
    """A history as plain text, in which the order of simultaneous events plays no part."""
    events = history.to_frame().cast(pl.String)
    if not history.directed:
        ends = pl.col("source", "target")
        is_backward = (pl.col("source") > pl.col("target")).fill_null(False)
        swapped = pl.struct(source="target", target="source")
        pair = pl.when(is_backward).then(swapped).otherwise(pl.struct(ends))
        events = events.with_columns(pair.struct.unnest())
    nodes = history.node_attributes.cast(pl.String)
    return {
        "shape": [history.kind, history.directed, history.multigraph],
        "columns": events.columns,
        "events": sorted(events.write_csv(include_header=False).splitlines()),
        "nodes": nodes.sort("node").select(sorted(nodes.columns)).write_csv().splitlines(),
    }


if __name__ == "__main__":
    for case, (source, _, given) in CASES.items():
        if not (FOLDER / f"{case}.nec").exists():
            (FOLDER / f"{case}.nec").write_bytes(make(case))
            text = json.dumps(meaning(nc.read(FOLDER / source, **given)), indent=1)
            (FOLDER / f"{case}.json").write_text(text + "\n")
