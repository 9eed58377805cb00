"""Graph files: GraphML and GML."""

import re
from dataclasses import dataclass, field
from typing import Any

lazy import networkx as nx

from nechain.formats.files import File, checked_text
from nechain.formats.xml import Element, elements, required, xml_format
from nechain.support.errors import InputError
from nechain.support.wording import first_line

ID = "id"
_LABEL_KEYS = ("label", "name")
_GML = re.compile(rb"(?m)^\s*graph\s*\[")
_GML_OPENING_BYTES = 1000


@dataclass
class Graph:
    """A graph file's nodes and edges, with their attributes."""

    format: str
    directed: bool = False
    nodes: dict[str, dict[str, Any]] = field(default_factory=dict)
    edges: list[tuple[str, str, dict[str, Any]]] = field(default_factory=list)
    own: set[str] = field(default_factory=set)


def is_graph_file(file: File) -> bool:
    """Whether a file is GraphML or GML."""
    return xml_format(file) == "graphml" or _is_gml(file)


def read_graph(file: File) -> Graph:
    """The graph in a GraphML or GML file."""
    return _graphml(file) if xml_format(file) else _gml(file)


def _is_gml(file: File) -> bool:
    return file.suffix == ".gml" or _GML.search(file.data, 0, _GML_OPENING_BYTES) is not None


def _graphml(file: File) -> Graph:
    graph = Graph("GraphML")
    names: dict[str, str] = {}

    def data(element: Element) -> dict[str, Any]:
        entries = (child for child in element.children if child.tag == "data")
        return {
            names.get(key := e.attributes.get("key", ""), key): "".join(e.text).strip()
            for e in entries
        }

    graphs = 0
    for element in elements(file, whole=("node", "edge", "hyperedge")):
        nested = any(inner.tag == "graph" for inner in element.children)
        graphs += element.tag == "graph"
        if nested or graphs > 1 or element.tag == "hyperedge":
            raise InputError(f"{file.name}, line {element.line}: a snapshot must be one flat graph")
        if element.tag == "key":
            key = required(element, ID, file)
            names[key] = element.attributes.get("attr.name", key)
        elif element.tag == "graph":
            graph.directed = element.attributes.get("edgedefault") == "directed"
        elif element.tag == "data":
            graph.own.add(names.get(key := element.attributes.get("key", ""), key))
        elif element.tag == "node":
            graph.nodes.setdefault(required(element, ID, file), {}).update(data(element))
        elif element.tag == "edge":
            source, target = (required(element, end, file) for end in ("source", "target"))
            graph.edges.append((source, target, data(element)))
            graph.directed |= element.attributes.get("directed") == "true"
    return graph


def _gml(file: File) -> Graph:

    # NetworkX refuses parallel edges that the file did not announce, and many files do not.
    text = re.sub(rb"\bmultigraph\s+[01]\b", b"", checked_text(file.name, file.data))
    text = re.sub(rb"\bgraph\s*\[", b"graph [ multigraph 1 ", text, count=1)
    try:
        parsed = nx.parse_gml(text.decode(), label=None)  # type: ignore[call-overload]
    except (
        nx.NetworkXError,
        RecursionError,
        AttributeError,
        LookupError,
        TypeError,
        ValueError,
    ) as error:
        raise InputError(f"{file.name}: is not valid GML ({first_line(error)})") from None
    return Graph(
        "GML",
        parsed.is_directed(),
        {str(node): data for node, data in parsed.nodes(data=True)},
        [(str(source), str(target), data) for source, target, data in parsed.edges(data=True)],
        set(parsed.graph),
    )


def default_key(nodes: dict[str, dict[str, Any]]) -> str:
    """Labels, unless they repeat while the ids are more than positions, which shift."""
    numbers = [node.removeprefix("n") for node in nodes]
    is_positional = all(n.isdecimal() and len(n) <= len(str(len(nodes))) for n in numbers)
    for key in _LABEL_KEYS:
        labels = [str(data.get(key, "")) for data in nodes.values()]
        distinct = len(set(labels))
        if all(labels) and (
            distinct == len(labels) or (is_positional and 2 * distinct > len(labels))
        ):
            return key
    return ID
