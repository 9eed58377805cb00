"""A history as GraphStream's DGS."""

import re
from collections import defaultdict
from itertools import islice
from typing import BinaryIO

import numpy as np
import polars as pl

from nechain.formats.graphs.dgs import OWN
from nechain.history.history import History
from nechain.history.table import ADD_EDGE, ADD_NODE, REMOVE_EDGE
from nechain.history.times import is_dated
from nechain.support.errors import InputError
from nechain.support.wording import quoted


def write_dgs(history: History, out: BinaryIO) -> None:
    """Write a history of changes. Facts that DGS has no place for become graph attributes."""
    if history.has_contacts or is_dated(history.times):
        what = "contacts" if history.has_contacts else "dates"
        raise InputError(f"DGS cannot hold {what}; write GEXF or a table instead")
    facts = {"kind": history.kind, "directed": history.directed, "multigraph": history.multigraph}
    lines = ["DGS004", "nechain 0 0"]
    lines += [f'cg "{OWN}{name}"="{str(value).lower()}"' for name, value in facts.items()]
    labels = [_quoted(label) for label in history.labels.cast(pl.String)]
    arrow = " > " if history.directed else " "
    # The ids of the live edges of each pair. Those that went with a node are only ever shadowed.
    live: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    table = history.table
    events = enumerate(zip(*(column.tolist() for column in table[1:]), strict=True))
    for time, size in zip(history.times.tolist(), np.diff(table.offsets).tolist(), strict=True):
        stamp = np.format_float_positional(time, trim="0") if isinstance(time, float) else time
        lines.append(f"st {stamp}")
        for row, (event, source, target) in islice(events, size):
            pair = (source, target) if history.directed or source < target else (target, source)
            if event == ADD_EDGE:
                live[pair].append(row)
                lines.append(f'ae "{row}" {labels[source]}{arrow}{labels[target]}')
            elif event == REMOVE_EDGE:
                lines.append(f'de "{live[pair].pop()}"')
            else:
                lines.append(f"{'an' if event == ADD_NODE else 'dn'} {labels[source]}")
        out.write(("\n".join(lines) + "\n").encode())
        lines.clear()


def _quoted(label: str) -> str:
    if "\n" in label or "\r" in label:
        raise InputError(f"DGS cannot hold the line break in the label {quoted(label)}")
    return '"' + re.sub(r'(["\\])', r"\\\1", label) + '"'
