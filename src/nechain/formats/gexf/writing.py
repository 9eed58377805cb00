"""A history as dynamic GEXF 1.3, which Gephi can play."""

import heapq
import re
import zlib
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import BinaryIO, NamedTuple
from xml.sax.saxutils import quoteattr

import polars as pl

from nechain.formats.columns.time_cells import as_text, next_after
from nechain.formats.gexf import exact
from nechain.formats.gexf.document import FACT
from nechain.history import edge_data
from nechain.history.history import History
from nechain.history.spans import chained
from nechain.history.times import format_duration, to_series
from nechain.support.errors import InputError
from nechain.support.wording import quoted

_NOT_IN_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
_OPENING = (
    '<?xml version="1.0" encoding="UTF-8"?>\n<gexf xmlns="http://gexf.net/1.3" version="1.3">\n'
)
_DYNAMIC_WEIGHT = (
    '<attributes class="edge" mode="dynamic">\n'
    '<attribute id="weight" title="weight" type="double"/>\n</attributes>\n'
)


class _Spell(NamedTuple):
    """An interval as XML attributes, and the weight that an edge has through it."""

    bounds: str
    weight: float | None = None


class _Edge(NamedTuple):
    source: int
    target: int
    edge_type: str | None
    spells: list[_Spell]


def write_gexf(history: History, out: BinaryIO) -> None:
    """Write a history. A contact is a spell that starts and ends at its time."""
    out.write(f"{_OPENING}<meta><keywords>{_facts(history)}</keywords></meta>\n".encode())
    checksum = 0
    for text in chain(_graph(history), exact.instructions(history)):
        data = text.encode()
        checksum = zlib.crc32(data, checksum)
        out.write(data)
    out.write(exact.checksum_instruction(checksum) + b"\n</gexf>\n")


def _facts(history: History) -> str:
    facts = {
        "kind": history.kind,
        "multigraph": "true" if history.multigraph else "",
        "lifetime": "" if history.lifetime is None else format_duration(history.lifetime),
    }
    return ", ".join(f"{FACT}{name}={value}" for name, value in facts.items() if value)


def _graph(history: History) -> Iterator[str]:
    labels = [_attribute(label, "label") for label in history.labels.cast(pl.String)]
    times = to_series(history.times, history.zoned)
    starts: list[str] = as_text(times).to_list()
    # GEXF's ends are inclusive, so what goes at a step ends at the last time before it. What never
    # goes ends at the last time, since NetworkX cannot read a spell without an end.
    ends: list[str] = [*as_text(next_after(times, -1)), starts[-1]]
    edges = list(_edges(history, starts, ends))
    weights_change = any(s.weight != edge.spells[0].weight for edge in edges for s in edge.spells)
    direction = "directed" if history.directed else "undirected"
    yield (
        f'{exact.GRAPH_OPENING.decode()}mode="dynamic" defaultedgetype="{direction}" '
        f'timeformat="{_time_format(times)}" timerepresentation="interval">\n'
    )
    declarations, values = _node_attributes(history)
    yield declarations + _DYNAMIC_WEIGHT * weights_change + "<nodes>\n"
    spans = history.lifespans.nodes
    rows = zip(spans.source.tolist(), spans.start.tolist(), spans.end.tolist(), strict=True)
    for node, own in groupby(rows, itemgetter(0)):
        spells = _spells([_Spell(f'start="{starts[a]}" end="{ends[b]}"') for _, a, b in own])
        yield f"<node id={labels[node]} label={labels[node]}>{values[node]}{spells}</node>\n"
    yield "</nodes>\n<edges>\n"
    for number, edge in enumerate(edges):
        opening = f'<edge id="{number}" source={labels[edge.source]} target={labels[edge.target]}'
        if edge.edge_type is not None:
            opening += f" kind={_attribute(edge.edge_type, 'edge type')}"
        inside = _spells(edge.spells)
        if weights_change:
            inside = _changing_weights(edge.spells) + inside
        elif edge.spells[0].weight is not None:
            opening += f' weight="{edge.spells[0].weight}"'
        yield f"{opening}>{inside}</edge>\n"
    yield "</edges>\n</graph>\n"


def _edges(history: History, starts: list[str], ends: list[str]) -> Iterator[_Edge]:
    """The edges of each pair and type. Spells that overlap go to parallel edges, as GEXF needs."""
    _, lasting, contacts = history.lifespans
    spans = chained(lasting, contacts._replace(end=contacts.start)).oriented(history.directed)
    frame = pl.DataFrame(
        {name: getattr(spans, name) for name in ("source", "target", "start", "end")}
    )
    if history.edge_data is not None and spans.data_row is not None:
        frame = frame.hstack(edge_data.gathered(history.edge_data, spans.data_row))
    frame = frame.with_columns(
        pl.lit(None, t).alias(n) for n, t in edge_data.SCHEMA.items() if n not in frame
    )
    key = ("source", "target", edge_data.EDGE_TYPE)
    rows = (
        frame.sort(*key, "start", "end").select(*key, "start", "end", edge_data.WEIGHT).iter_rows()
    )
    for (source, target, edge_type), group in groupby(rows, itemgetter(0, 1, 2)):
        # Greedy interval partitioning: a heap of the step from which each edge is free.
        parallel: list[list[_Spell]] = []
        free: list[tuple[int, int]] = []
        for *_, start, end, weight in group:
            if free and free[0][0] <= start:
                place = heapq.heappop(free)[1]
            else:
                place = len(parallel)
                parallel.append([])
            last = starts[start] if end == start else ends[end]
            parallel[place].append(_Spell(f'start="{starts[start]}" end="{last}"', weight))
            heapq.heappush(free, (max(end, start + 1), place))
        yield from (_Edge(source, target, edge_type, spells) for spells in parallel)


def _node_attributes(history: History) -> tuple[str, list[str]]:
    """The declarations of the attributes, and the `attvalues` element of each node."""
    if history.node_data is None:
        return "", [""] * history.nodes
    declared, columns = [], []
    for number, column in enumerate(history.node_data):
        title = _attribute(column.name, "attribute name")
        declared.append(f'<attribute id="{number}" title={title} type="{_type_name(column)}"/>\n')
        values = (text and _attribute(text, "value") for text in column.cast(pl.String))
        columns.append([f'<attvalue for="{number}" value={v}/>' if v else "" for v in values])
    joined = ["".join(row) for row in zip(*columns, strict=True)]
    declarations = f'<attributes class="node">\n{"".join(declared)}</attributes>\n'
    return declarations, [text and f"<attvalues>{text}</attvalues>" for text in joined]


def _spells(spells: list[_Spell]) -> str:
    return "<spells>" + "".join(f"<spell {spell.bounds}/>" for spell in spells) + "</spells>"


def _changing_weights(spells: list[_Spell]) -> str:
    values = "".join(
        f'<attvalue for="weight" value="{spell.weight}" {spell.bounds}/>'
        for spell in spells
        if spell.weight is not None
    )
    return values and f"<attvalues>{values}</attvalues>"


def _time_format(times: pl.Series) -> str:
    if times.dtype.is_numeric():
        return "integer" if times.dtype.is_integer() else "double"
    return "date" if times.dtype == pl.Date else "dateTime"


def _type_name(column: pl.Series) -> str:
    if column.dtype.is_numeric():
        return "long" if column.dtype.is_integer() else "double"
    return "boolean" if column.dtype == pl.Boolean else "string"


def _attribute(text: str, noun: str) -> str:
    """Text as the value of an XML attribute."""
    if _NOT_IN_XML.search(text):
        raise InputError(f"XML cannot hold the control character in the {noun} {quoted(text)}")
    return quoteattr(text)
