"""Dynamic GEXF, versions 1.1 to 1.3.

A history as dynamic GEXF 1.3, which Gephi can play.

Each stay of a node or an edge is a spell. Attributes in nechain's namespace number the events that
opened and closed it, and list the empty steps, so that the very same history reads back.
"""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import BinaryIO, NamedTuple, cast
from xml.sax.saxutils import quoteattr

import numpy as np
import polars as pl

from nechain.formats.columns import time_cells
from nechain.formats.columns.cells import heavy_enough
from nechain.formats.columns.time_cells import as_text, next_after
from nechain.formats.files import File
from nechain.formats.graphml import ID
from nechain.formats.options import ReadOptions, first_given
from nechain.formats.source import Built, Rows, naming
from nechain.formats.xml import Element, elements, required
from nechain.history.building.spells import from_spells
from nechain.history.content import KINDS
from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT, REMOVE_EDGE, REMOVE_NODE
from nechain.history.history import History, Kind
from nechain.history.times import format_duration, to_series
from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted

# Attributes in which nechain's own files keep what spells alone cannot say.
OWN = "nechain:"
IMPLIED = "implied"
_SPELL_TAGS = ("spell", "slice")
_TIME_ATTRIBUTES = ("start", "end", "startopen", "endopen", "timestamp", "timestamps", "intervals")
_STRUCTURE = (ID, "source", "target", "type", *_TIME_ATTRIBUTES)
_CONTAINERS = ("spells", "slices", "attvalues", "nodes", "edges", "node", "edge", *_SPELL_TAGS)
_INTERVAL = re.compile(r"([\[(])\s*([^,\[\]()]*?)\s*,\s*([^,\[\]()]*?)\s*([\])])")


class _Spell(NamedTuple):
    """A node's spell has no target. Its bounds are text, and `own` is its element's attributes."""

    source: str
    target: str | None
    start: str | None
    end: str | None
    is_start_open: bool
    is_end_closed: bool
    line: int
    own: dict[str, str]


@dataclass
class _Document:
    graph: dict[str, str] = field(default_factory=dict)
    spells: list[_Spell] = field(default_factory=list)
    keys: dict[str, str] = field(default_factory=dict)
    titles: dict[str, str] = field(default_factory=dict)
    directions: set[bool] = field(default_factory=set)
    unused: set[str] = field(default_factory=set)
    weights: list[str | None] = field(default_factory=list)


def read_gexf(file: File, options: ReadOptions) -> Built:
    """The history in a GEXF file. An inclusive end becomes the first time after it."""
    document = _read_document(file, options)
    stated = document.graph.get("defaultedgetype") == "directed"
    directed = first_given(options.direction(file.name, document.directions), stated)
    spells = _heavy_spells(document, options, file.name)
    if options.node_key not in (None, ID):
        spells = [_rekeyed(spell, document.keys, file, options.node_key) for spell in spells]
    kind = document.graph.get(OWN + "kind")
    if kind in KINDS and all(OWN + "added" in spell.own for spell in spells):
        options.require_kind(file.name, kind)
        history = _own_history(spells, document.graph, file, options, directed)
    else:
        options.require_kind(file.name, "spells", "contacts")
        history = _spell_history(spells, document.graph, file, options, directed)
    omitted = (f"the attributes {listed(sorted(document.unused))}",) if document.unused else ()
    how = f"GEXF, nodes matched by {quoted(options.node_key or ID)}"
    return Built(file.name, history, how, omitted)


def _read_document(file: File, options: ReadOptions) -> _Document:
    document = _Document()
    section = ""
    for element in elements(file, whole=("node", "edge")):
        attributes = element.attributes
        if element.tag == "graph":
            if document.graph:
                raise InputError(f"{file.name}, line {element.line}: is a second graph")
            document.graph = attributes
        elif element.tag == "attributes":
            section = attributes.get("class", "")
        elif element.tag == "attribute":
            name = attributes.get(ID, "")
            document.titles[f"{section} {name}"] = attributes.get("title", name)
        elif element.tag in ("node", "edge"):
            for item in (element, *element.descendants()):
                if item.tag in ("node", "edge"):
                    _take(document, item, file, options)
    return document


def _take(document: _Document, item: Element, file: File, options: ReadOptions) -> None:
    data = _data(document, item)
    if item.tag == "node":
        source, target = required(item, ID, file), None
        document.keys[source] = data.pop(options.node_key or ID, "")
        if data.get("label") == source:
            del data["label"]
    else:
        source, target = (required(item, end, file) for end in ("source", "target"))
        default = document.graph.get("defaultedgetype")
        document.directions.add(item.attributes.get("type", default) == "directed")
    document.unused |= data.keys()
    holders = [s for group in item.children for s in group.children if s.tag in _SPELL_TAGS]
    for holder in holders or [item]:
        for bounds in _bounds(holder.attributes):
            document.spells.append(_Spell(source, target, *bounds, holder.line, holder.attributes))
            document.weights.append(data.get("weight", data.get("Weight")))


def _data(document: _Document, item: Element) -> dict[str, str]:
    """What a node or an edge says besides where and when it is."""
    data = {}
    for child in item.children:
        if child.tag not in _CONTAINERS:
            data[child.tag] = ""
        for value in child.children if child.tag == "attvalues" else ():
            name = value.attributes.get("for") or value.attributes.get(ID, "")
            title = document.titles.get(f"{item.tag} {name}", name)
            is_timed = not value.attributes.keys().isdisjoint(_TIME_ATTRIBUTES)
            data[title] = "changing over time" if is_timed else value.attributes.get("value", "")
    return {name: value for name, value in item.attributes.items() if name not in _STRUCTURE} | data


def _bounds(attributes: dict[str, str]) -> Iterator[tuple[str | None, str | None, bool, bool]]:
    """Start, end, whether the start is open and whether the end is closed. A moment is [t, t)."""
    moments = re.findall(r"[^<>\[\],;\s]+", attributes.get("timestamps", ""))
    moments += filter(None, [attributes.get("timestamp")])
    intervals = _INTERVAL.findall(attributes.get("intervals", ""))
    for moment in moments:
        yield moment, moment, False, False
    for opening, start, end, closing in intervals:
        yield start or None, end or None, opening == "(", closing == "]"
    if not moments and not intervals:
        start, end = (
            attributes.get(name) or attributes.get(name + "open") for name in ("start", "end")
        )
        yield start or None, end or None, "startopen" in attributes, "endopen" not in attributes


def _heavy_spells(document: _Document, options: ReadOptions, name: str) -> list[_Spell]:
    if options.min_weight is None:
        return document.spells
    weighed = zip(document.spells, document.weights, strict=True)
    weights = [weight for spell, weight in weighed if spell.target is not None]
    heavy = iter(heavy_enough(weights, options.min_weight, name))
    return [spell for spell in document.spells if spell.target is None or next(heavy)]


def _rekeyed(spell: _Spell, keys: dict[str, str], file: File, key: str | None) -> _Spell:
    for node in filter(None, (spell.source, spell.target)):
        if not keys.get(node):
            raise InputError(
                f"{file.name}, line {spell.line}: the node {quoted(node)} has no {key}"
            )
    return spell._replace(source=keys[spell.source], target=spell.target and keys[spell.target])


def _times(
    texts: list[str | None], lines: list[int], file: File, options: ReadOptions
) -> pl.Series:
    cells = pl.Series(texts, dtype=pl.String).str.strip_chars()
    for role in ("start", "end"):
        cells = time_cells.without_open_bounds(cells, role)
    places = Rows(file.name, 0, pl.Series(lines), "line")
    return time_cells.alike([time_cells.as_times(cells, options.time_format, places)], file.name)[0]


def _spell_history(
    spells: list[_Spell], graph: dict[str, str], file: File, options: ReadOptions, directed: bool
) -> History:
    count = len(spells)
    lines = [spell.line for spell in spells]
    texts = [spell.start for spell in spells] + [spell.end for spell in spells]
    times = _times([*texts, graph.get("start")], [*lines, *lines, 1], file, options)
    if times[: 2 * count].null_count() == 2 * count:
        raise InputError(f"{file.name}: is a static graph: no node or edge has a time")
    later = [spell.is_start_open for spell in spells] + [spell.is_end_closed for spell in spells]
    moved = time_cells.next_after(times).zip_with(pl.Series([*later, False]), times)
    # What has no start is there from the graph's start, or else from the first time in the file.
    starts = moved[:count].fill_null(times.sort(nulls_last=True)[:1])
    labels = {end: [getattr(spell, end) for spell in spells] for end in ("source", "target")}
    frame = pl.DataFrame(labels, schema=dict.fromkeys(labels, pl.String))
    frame = frame.with_columns(start=starts, end=moved[count:-1], row=pl.Series(lines))
    places = Rows(file.name, 0, frame["row"], "line")
    places.refuse(times[count:-1] < times[:count], "the spell ends before it starts")
    is_node = frame["target"].is_null()
    edges, nodes = frame.filter(~is_node), frame.filter(is_node).rename({"source": "node"})
    multigraph = bool(options.multigraph)
    with naming(file.name):
        if not _is_contacts(edges, spells, options):
            return from_spells(edges, nodes, directed=directed, multigraph=multigraph)
        contacts = edges.rename({"start": "time"})
        return History.from_frame(
            contacts, kind="contacts", directed=directed, multigraph=multigraph
        )


def _is_contacts(edges: pl.DataFrame, spells: list[_Spell], options: ReadOptions) -> bool:
    """Whether every edge is a moment, and the nodes tell nothing that the edges do not."""
    if options.kind is not None:
        return options.kind == "contacts"
    if edges.is_empty() or not edges["start"].eq_missing(edges["end"]).all():
        return False
    met = {*edges["source"], *edges["target"]}
    nodes = (spell for spell in spells if spell.target is None)
    return all(node.source in met and node.start is node.end is None for node in nodes)


def _own_history(
    spells: list[_Spell], graph: dict[str, str], file: File, options: ReadOptions, directed: bool
) -> History:
    """Each spell of a file that nechain wrote says which events opened and closed it."""
    rows: list[tuple[str | None, str, str | None, str | None, str, int]] = []
    for spell in spells:
        noun = "node" if spell.target is None else "edge"
        opening = "contact" if spell.own.get(OWN + "event") == "contact" else f"add_{noun}"
        for time, event, place in (
            (spell.start, opening, spell.own[OWN + "added"]),
            (
                spell.own.get(OWN + "until"),
                f"remove_{noun}",
                spell.own.get(OWN + "removed", IMPLIED),
            ),
        ):
            if place != IMPLIED:
                rows.append((time, event, spell.source, spell.target, place, spell.line))
    rows += [(time, "tick", None, None, "", 1) for time in graph.get(OWN + "ticks", "").split()]
    schema = dict.fromkeys(("time", "event", "source", "target", "place"), pl.String)
    frame = pl.DataFrame(rows, schema={**schema, "row": pl.Int64}, orient="row")
    times = _times(frame["time"].to_list(), frame["row"].to_list(), file, options)
    frame = frame.with_columns(time=times).sort(pl.col("place").cast(pl.Int64, strict=False))
    with naming(file.name):
        history = History.from_frame(
            frame,
            kind=cast("Kind", graph[OWN + "kind"]),
            directed=directed,
            multigraph=first_given(options.multigraph, graph.get(OWN + "multigraph") == "true"),
            strict=options.strict,
        )
        lifetime = graph.get(OWN + "lifetime")
        return history if lifetime is None else history.with_lifetime(lifetime)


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
