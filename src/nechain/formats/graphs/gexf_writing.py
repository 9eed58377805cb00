"""A history as dynamic GEXF 1.3, which Gephi can play.

Each stay of a node or an edge is a spell. Attributes in nechain's namespace number the events that
opened and closed it, and list the empty steps, so that the very same history reads back.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import BinaryIO
from xml.sax.saxutils import quoteattr

import numpy as np
import polars as pl

from nechain.formats.columns.time_cells import as_text, next_after
from nechain.formats.graphs.gexf import IMPLIED, OWN
from nechain.history.history import History
from nechain.history.table import ADD_EDGE, ADD_NODE, CONTACT, REMOVE_EDGE, REMOVE_NODE
from nechain.history.times import format_duration, to_series
from nechain.support.errors import InputError
from nechain.support.wording import quoted

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_OPENING = (
    '<?xml version="1.0" encoding="UTF-8"?>\n'
    '<gexf xmlns="http://gexf.net/1.3" xmlns:nechain="urn:nechain:gexf:1" version="1.3">\n'
)


@dataclass(slots=True)
class _Stay:
    """Steps bound it. `added` and `removed` are event rows, or None where they are implied."""

    start: int
    added: int | None
    end: int | None = None
    removed: int | None = None
    is_contact: bool = False


class _Stays:
    """The stays of every node and every pair, from one pass over the events."""

    def __init__(self, history: History) -> None:
        self.nodes: defaultdict[int, list[_Stay]] = defaultdict(list)
        self.pairs: defaultdict[tuple[int, int], list[_Stay]] = defaultdict(list)
        self._live: defaultdict[tuple[int, int], list[_Stay]] = defaultdict(list)
        self._touching: defaultdict[int, set[tuple[int, int]]] = defaultdict(set)
        table = history.table
        rows = zip(*(column.tolist() for column in (table.row_steps(), *table[1:])), strict=True)
        for row, (step, event, source, target) in enumerate(rows):
            pair = (source, target) if history.directed or source < target else (target, source)
            if event == ADD_NODE:
                self.nodes[source].append(_Stay(step, row))
            elif event == REMOVE_NODE:
                self._remove_node(source, step, row)
            elif event == ADD_EDGE:
                self.pairs[pair].append(stay := _Stay(step, row))
                self._live[pair].append(stay)
                for node in pair:
                    self._touching[node].add(pair)
            elif event == REMOVE_EDGE:
                stay = self._live[pair].pop()
                stay.end, stay.removed = step, row
            elif event == CONTACT:
                self._add_contact(pair, step, row)

    def _remove_node(self, node: int, step: int, row: int) -> None:
        stay = self.nodes[node][-1]
        stay.end, stay.removed = step, row
        for pair in self._touching.pop(node, ()):
            for stay in self._live.pop(pair, ()):
                stay.end = step

    def _add_contact(self, pair: tuple[int, int], step: int, row: int) -> None:
        self.pairs[pair].append(_Stay(step, row, is_contact=True))
        for node in pair:
            if not self.nodes[node] or self.nodes[node][-1].end is not None:
                self.nodes[node].append(_Stay(step, None))


class _Spells:
    """Writes stays as spells. GEXF's ends are inclusive, so each is the last time before a step."""

    def __init__(self, history: History) -> None:
        times = to_series(history.times, history.zoned)
        self.format = _time_format(times)
        self.texts: list[str] = as_text(times).to_list()
        self._before: list[str] = as_text(next_after(times, -1)).to_list()

    def of(self, stays: list[_Stay]) -> str:
        return (
            "<spells>"
            + "".join(f"<spell {self._attributes(stay)}/>" for stay in stays)
            + "</spells>"
        )

    def _attributes(self, stay: _Stay) -> str:
        start = self.texts[stay.start]
        added = f'{OWN}added="{IMPLIED if stay.added is None else stay.added}"'
        if stay.is_contact:
            return f'start="{start}" end="{start}" {added} {OWN}event="contact"'
        if stay.end is None:
            # NetworkX cannot read a spell without an end.
            return f'start="{start}" end="{self.texts[-1]}" {added}'
        end = start if stay.end == stay.start else self._before[stay.end]
        removed = f' {OWN}removed="{stay.removed}" {OWN}until="{self.texts[stay.end]}"'
        return f'start="{start}" end="{end}" {added}{"" if stay.removed is None else removed}'


def write_gexf(history: History, out: BinaryIO) -> None:
    """Write a history. A contact is a spell that starts and ends at its time."""
    for text in _document(history):
        out.write(text.encode())


def _document(history: History) -> Iterator[str]:
    labels = [_label(label) for label in history.labels.cast(pl.String)]
    stays, spells = _Stays(history), _Spells(history)
    yield _OPENING
    yield f"<graph {_graph_attributes(history, spells)}>\n<nodes>\n"
    for node, own in stays.nodes.items():
        yield f"<node id={labels[node]} label={labels[node]}>{spells.of(own)}</node>\n"
    yield "</nodes>\n<edges>\n"
    count = 0
    for (source, target), own in stays.pairs.items():
        # The spells of one edge may not overlap, as those of parallel edges do.
        for group in [[stay] for stay in own] if history.multigraph else [own]:
            ends = f"source={labels[source]} target={labels[target]}"
            yield f'<edge id="{count}" {ends}>{spells.of(group)}</edge>\n'
            count += 1
    yield "</edges>\n</graph>\n</gexf>\n"


def _graph_attributes(history: History, spells: _Spells) -> str:
    empty_steps = np.flatnonzero(np.diff(history.table.offsets) == 0)
    attributes = {
        "mode": "dynamic",
        "defaultedgetype": "directed" if history.directed else "undirected",
        "timeformat": spells.format,
        "timerepresentation": "interval",
        f"{OWN}kind": history.kind,
        f"{OWN}multigraph": "true" if history.multigraph else "",
        f"{OWN}lifetime": "" if history.lifetime is None else format_duration(history.lifetime),
        f"{OWN}ticks": " ".join(spells.texts[step] for step in empty_steps),
    }
    return " ".join(f'{name}="{value}"' for name, value in attributes.items() if value)


def _time_format(times: pl.Series) -> str:
    if times.dtype.is_numeric():
        return "integer" if times.dtype.is_integer() else "double"
    return "date" if times.dtype == pl.Date else "dateTime"


def _label(label: str) -> str:
    if _NOT_IN_XML.search(label):
        raise InputError(f"XML cannot hold the control character in the label {quoted(label)}")
    return quoteattr(label)
