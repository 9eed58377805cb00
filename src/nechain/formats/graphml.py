"""Files that hold one static graph: GraphML, also as yEd writes it, and GML."""

import re
from typing import Any, NamedTuple

lazy import networkx as nx

from nechain.formats.files import File, checked_text
from nechain.formats.graph_data import ID, AttributedGraph, Values, typed
from nechain.formats.xml import Element, elements, required, xml_format
from nechain.support.errors import InputError
from nechain.support.wording import first_line

_GML = re.compile(rb"(?m)^\s*graph\s*\[")
_GML_OPENING_BYTES = 1000
_LABEL = "label"
# Where yEd's desktop and web editions keep the text that they show on a node.
_YED_LABELS = ("NodeLabel", "Label", "Label.Text")


class _Key(NamedTuple):
    """A declared attribute. yEd's hold drawings, as elements."""

    name: str
    type: str = ""
    is_drawing: bool = False


def is_graph_file(file: File) -> bool:
    """Whether a file is GraphML or GML."""
    return xml_format(file) == "graphml" or _is_gml(file)


def read_graph(file: File) -> AttributedGraph:
    """The graph in a GraphML or GML file."""
    return _graphml(file) if xml_format(file) else _gml(file)


def _is_gml(file: File) -> bool:
    return file.suffix == ".gml" or _GML.search(file.data, 0, _GML_OPENING_BYTES) is not None


def _graphml(file: File) -> AttributedGraph:
    graph = AttributedGraph("GraphML")
    keys: dict[str, _Key] = {}
    defaults: dict[str, Values] = {"node": {}, "edge": {}}

    def key_of(entry: Element) -> _Key:
        name = entry.attributes.get("key", "")
        return keys.get(name) or _Key(name)

    def values(element: Element) -> Values:
        found = dict(defaults[element.tag])
        for entry in element.children:
            if entry.tag != "data":
                continue
            key = key_of(entry)
            if not entry.children and not key.is_drawing:
                found[key.name] = _value(entry, key)
                continue
            graph.other_data.add(key.name)
            if element.tag == "node" and (label := _shown_label(entry)):
                # yEd numbers the nodes afresh whenever it saves, so only their labels last.
                graph.key = _LABEL
                found.setdefault(_LABEL, label)
        return found

    graphs = 0
    for element in elements(file, whole=("key", "node", "edge", "hyperedge")):
        attributes = element.attributes
        nested = any(inner.tag == "graph" for inner in element.children)
        graphs += element.tag == "graph"
        if nested or graphs > 1 or element.tag == "hyperedge":
            raise InputError(f"{file.name}, line {element.line}: a snapshot must be one flat graph")
        if element.tag == "node":
            graph.nodes.setdefault(required(element, ID, file), {}).update(values(element))
        elif element.tag == "edge":
            source, target = (required(element, end, file) for end in ("source", "target"))
            graph.edges.append((source, target, values(element)))
            stated = attributes.get("directed", "").strip().lower()
            graph.directions.append(stated in ("true", "1") if stated else graph.directed)
        elif element.tag == "key":
            name, drawing = required(element, ID, file), attributes.get("yfiles.type")
            title = attributes.get("attr.name", drawing or name)
            key = keys[name] = _Key(title, attributes.get("attr.type", ""), drawing is not None)
            for default in element.children:
                if default.tag == "default" and (value := _value(default, key)) != "":
                    for owner, given in defaults.items():
                        if attributes.get("for", "all") in (owner, "all"):
                            given[title] = value
        elif element.tag == "graph":
            graph.directed = attributes.get("edgedefault") == "directed"
        elif element.tag == "data":
            graph.other_data.add(key_of(element).name)
    return graph


def _value(entry: Element, key: _Key) -> Any:
    return typed("".join(entry.text).strip(), key.type)


def _shown_label(drawing: Element) -> str | None:
    texts = (
        part.attributes.get("Text") or "".join(part.text).strip()
        for part in drawing.descendants()
        if part.tag in _YED_LABELS
    )
    return next(filter(None, texts), None)


def _gml(file: File) -> AttributedGraph:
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
    return AttributedGraph(
        "GML",
        parsed.is_directed(),
        {str(node): data for node, data in parsed.nodes(data=True)},
        [(str(source), str(target), data) for source, target, data in parsed.edges(data=True)],
        other_data=set(parsed.graph),
    )
