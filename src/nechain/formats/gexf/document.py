"""The parts of a GEXF file: its graph, and the spells of its nodes and edges, still as text."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from nechain.formats.files import File
from nechain.formats.graph_data import ID, AttributedGraph, Values, typed
from nechain.formats.xml import Element, elements, required
from nechain.support.errors import InputError

# The prefix of the keywords, and of the XML attributes, that say what sort of history a file holds.
FACT = "nechain:"
_LABEL, _WEIGHT = "label", "weight"
_SPELL_TAGS = ("spell", "slice")
_RARER_TIMES = frozenset(("startopen", "endopen", "timestamp", "timestamps", "intervals"))
_TIME_ATTRIBUTES = _RARER_TIMES | {"start", "end"}
_STRUCTURE = _TIME_ATTRIBUTES | {ID, "source", "target", "type"}
_CONTAINERS = ("spells", "slices", "attvalues", "nodes", "edges", "node", "edge", *_SPELL_TAGS)
_INTERVAL = re.compile(r"([\[(])\s*([^,\[\]()]*?)\s*,\s*([^,\[\]()]*?)\s*([\])])")
_TIMESTAMP = re.compile(r"[^<>\[\],;\s]+(?: \d\d:[^<>\[\],;\s]+)?")
_DIRECTIONS = {"directed": True, "mutual": None}


class Spell(NamedTuple):
    """A time or an interval. A node's spell has its id in `node`, and an edge's has its number."""

    node: str | None
    edge: int | None
    start: str | None
    end: str | None
    is_start_open: bool
    is_end_open: bool
    is_timestamp: bool
    line: int
    # The XML attributes of the element that gave it.
    attributes: dict[str, str]


class _Declaration(NamedTuple):
    title: str
    type: str


@dataclass
class Document:
    """A parsed file. `settings` are the XML attributes of its `graph` element."""

    graph: AttributedGraph = field(default_factory=lambda: AttributedGraph("GEXF"))
    settings: dict[str, str] = field(default_factory=dict)
    facts: dict[str, str] = field(default_factory=dict)
    spells: list[Spell] = field(default_factory=list)
    # The weights that change over time. Each has its value among its `attributes`.
    weights: list[Spell] = field(default_factory=list)

    @property
    def is_dynamic(self) -> bool:
        """Whether any node or edge has a time."""
        return any(spell.start or spell.end for spell in self.spells)

    @property
    def slice_time(self) -> str | None:
        """The time of a file that holds one slice of a dynamic graph."""
        if self.settings.get("mode", "").lower() != "slice":
            return None
        return self.settings.get("timestamp") or self.settings.get("start")


def read_document(file: File, *, nodes_only: bool = False) -> Document:
    """Parse a GEXF file, or with `nodes_only` the part before its edges."""
    return _Parser(file).parse(nodes_only)


class _Parser:
    def __init__(self, file: File) -> None:
        self._file = file
        self._document = Document()
        self._graph = self._document.graph
        self._declared: dict[tuple[str, str], _Declaration] = {}
        self._defaults: dict[str, Values] = {"node": {}, "edge": {}}
        self._labels: dict[str, str] = {}

    def parse(self, nodes_only: bool) -> Document:
        document, owner, has_graph = self._document, "", False
        for element in elements(self._file, whole=("node", "edge", "attribute", "keywords")):
            if element.tag in ("node", "edge"):
                for item in (element, *element.descendants()):
                    if item.tag == "node":
                        self._take_node(item)
                    elif item.tag == "edge":
                        self._take_edge(item)
            elif element.tag == "graph":
                if has_graph:
                    raise InputError(f"{self._file.name}, line {element.line}: is a second graph")
                document.settings, has_graph = element.attributes, True
            elif element.tag == "attributes":
                owner = element.attributes.get("class", "")
            elif element.tag == "attribute":
                self._declare(owner, element)
            elif element.tag == "keywords":
                document.facts |= re.findall(rf"{FACT}(\w+)=([^,\s]+)", "".join(element.text))
            elif element.tag == "edges" and nodes_only:
                break
        self._finish()
        return document

    def _finish(self) -> None:
        document, graph = self._document, self._graph
        settings = document.settings
        document.facts |= {
            n.removeprefix(FACT): v for n, v in settings.items() if n.startswith(FACT)
        }
        graph.directed = settings.get("defaultedgetype", "").lower() in _DIRECTIONS
        graph.key = None if document.slice_time is None else ID
        # A label names its node and is no attribute of it, unless the file declares it as one.
        if any(node != label for node, label in self._labels.items()):
            graph.other_data.add(_LABEL)
        if not any(_LABEL in values for values in graph.nodes.values()):
            graph.key_only.add(_LABEL)
            for node, label in self._labels.items():
                graph.nodes[node][_LABEL] = label
        # Gephi leaves out a weight of 1, which is the format's default.
        if any(_WEIGHT in values for _, _, values in graph.edges):
            for _, _, values in graph.edges:
                values.setdefault(_WEIGHT, 1.0)

    def _declare(self, owner: str, element: Element) -> None:
        name = element.attributes.get(ID, "")
        title = element.attributes.get("title", name)
        title = _WEIGHT if owner == "edge" and title.lower() == _WEIGHT else title
        declared = self._declared[owner, name] = _Declaration(
            title, element.attributes.get("type", "")
        )
        for child in element.children:
            if child.tag == "default" and owner in self._defaults:
                self._defaults[owner][title] = typed("".join(child.text).strip(), declared.type)

    def _take_node(self, item: Element) -> None:
        node = required(item, ID, self._file)
        self._graph.other_data |= item.attributes.keys() - _STRUCTURE - {_LABEL}
        if _LABEL in item.attributes:
            self._labels[node] = item.attributes[_LABEL]
        self._graph.nodes.setdefault(node, {}).update(
            self._defaults["node"] | self._values(item, None)
        )
        self._take_spells(item, node, None)

    def _take_edge(self, item: Element) -> None:
        graph, edge = self._graph, len(self._graph.edges)
        source, target = required(item, "source", self._file), required(item, "target", self._file)
        way = item.attributes.get("type") or self._document.settings.get("defaultedgetype", "")
        graph.directions.append(_DIRECTIONS.get(way.lower(), False))
        values = {name: value for name, value in item.attributes.items() if name not in _STRUCTURE}
        graph.edges.append(
            (source, target, self._defaults["edge"] | values | self._values(item, edge))
        )
        self._take_spells(item, None, edge)

    def _take_spells(self, item: Element, node: str | None, edge: int | None) -> None:
        holders = [s for group in item.children for s in group.children if s.tag in _SPELL_TAGS]
        for holder in holders or [item]:
            self._document.spells += _spells(holder, node, edge)

    def _values(self, item: Element, edge: int | None) -> Values:
        """The values of a node's or an edge's declared attributes."""
        values = {}
        for child in item.children:
            if child.tag not in _CONTAINERS:
                self._graph.other_data.add(child.tag)
            for value in child.children if child.tag == "attvalues" else ():
                name = value.attributes.get("for") or value.attributes.get(ID, "")
                title, type_name = self._declared.get((item.tag, name), (name, ""))
                if _TIME_ATTRIBUTES.isdisjoint(value.attributes):
                    values[title] = typed(value.attributes.get("value", ""), type_name)
                elif edge is not None and title == _WEIGHT:
                    self._document.weights += _spells(value, None, edge)
                else:
                    self._graph.other_data.add(title)
                    values[title] = None
        return values


def _spells(element: Element, node: str | None, edge: int | None) -> Iterator[Spell]:
    attributes, line = element.attributes, element.line
    if _RARER_TIMES.isdisjoint(attributes):
        start, end = attributes.get("start") or None, attributes.get("end") or None
        yield Spell(node, edge, start, end, False, False, False, line, attributes)
        return
    moments = _TIMESTAMP.findall(attributes["timestamps"]) if "timestamps" in attributes else []
    moments += filter(None, [attributes.get("timestamp")])
    intervals = _INTERVAL.findall(attributes["intervals"]) if "intervals" in attributes else []
    for moment in moments:
        yield Spell(node, edge, moment, moment, False, True, True, line, attributes)
    for opening, start, end, closing in intervals:
        bounds = (start or None, end or None, opening == "(", closing == ")")
        yield Spell(node, edge, *bounds, False, line, attributes)
    if not moments and not intervals:
        start, is_start_open = _bound(attributes, "start")
        end, is_end_open = _bound(attributes, "end")
        yield Spell(node, edge, start, end, is_start_open, is_end_open, False, line, attributes)


def _bound(attributes: dict[str, str], name: str) -> tuple[str | None, bool]:
    """A bound, and whether it is open. GEXF 1.2's `endopen` is a time, but may be a flag."""
    time, opened = attributes.get(name), attributes.get(name + "open")
    if not opened or opened == "false":
        return time or None, False
    return (time or None if opened == "true" else opened), True
