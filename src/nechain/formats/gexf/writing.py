"""A history as dynamic GEXF 1.3, which Gephi can play."""

import heapq
import re
import zlib
from collections.abc import Iterator
from itertools import chain, groupby
from operator import itemgetter
from typing import BinaryIO
from xml.sax.saxutils import quoteattr

import numpy as np
import polars as pl

from nechain.formats.columns.time_cells import as_text, next_after
from nechain.formats.gexf import exact
from nechain.formats.gexf.document import FACT
from nechain.history.edge_data import EDGE_TYPE, SCHEMA, WEIGHT, gathered
from nechain.history.history import History
from nechain.history.spans import Spans, chained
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
_EDGE = ("source", "target", EDGE_TYPE)
_LINES_PER_WRITE = 1 << 16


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
    labels = _attributes(history.labels.cast(pl.String), "label")
    times = to_series(history.times, history.zoned)
    edges = _edge_spells(history)
    weights = edges.group_by("id").agg(pl.col(WEIGHT).n_unique())[WEIGHT]
    weights_change = bool((weights > 1).any())
    direction = "directed" if history.directed else "undirected"
    yield (
        f'{exact.GRAPH_OPENING.decode()}mode="dynamic" defaultedgetype="{direction}" '
        f'timeformat="{_time_format(times)}" timerepresentation="interval">\n'
    )
    declarations, values = _node_attributes(history)
    yield declarations + _DYNAMIC_WEIGHT * weights_change + "<nodes>\n"
    bounds, source = _bounds(times), pl.lit(labels).gather("source")
    spells = pl.format("<spell {}/>", bounds)
    nodes = _as_frame(history.lifespans.nodes).with_columns(spells=spells)
    nodes = nodes.group_by("source", maintain_order=True).agg(pl.col("spells").str.join())
    inside = pl.lit(pl.Series(values, dtype=pl.String)).gather("source")
    node = "<node id={} label={}>{}<spells>{}</spells></node>\n"
    yield from _lines(nodes, pl.format(node, source, source, inside, "spells"))
    yield "</nodes>\n<edges>\n"
    timed = pl.format('<attvalue for="weight" value="{}" {}/>', WEIGHT, bounds)
    edges = (
        edges.with_columns(
            spells=spells, timed=timed if weights_change else pl.lit(None, pl.String)
        )
        .group_by("id", maintain_order=True)
        .agg(pl.col(*_EDGE, WEIGHT).first(), pl.col("spells", "timed").str.join())
    )
    parts = (
        pl.format(
            '<edge id="{}" source={} target={}', "id", source, pl.lit(labels).gather("target")
        ),
        " kind=" + pl.lit(_attributes(edges[EDGE_TYPE], "edge type")),
        pl.when(not weights_change).then(pl.format(' weight="{}"', WEIGHT)),
        pl.lit(">"),
        pl.when(pl.col("timed") != "").then(pl.format("<attvalues>{}</attvalues>", "timed")),
        pl.format("<spells>{}</spells></edge>\n", "spells"),
    )
    yield from _lines(edges, pl.concat_str(parts, ignore_nulls=True))
    yield "</edges>\n</graph>\n"


def _lines(frame: pl.DataFrame, line: pl.Expr) -> Iterator[str]:
    for lines in frame.select(line).iter_slices(_LINES_PER_WRITE) if len(frame) else ():
        yield lines.to_series().str.join().item()


def _as_frame(spans: Spans) -> pl.DataFrame:
    return pl.DataFrame(
        {name: getattr(spans, name) for name in ("source", "target", "start", "end")}
    )


def _bounds(times: pl.Series) -> pl.Expr:
    """The XML attributes for a span of steps. A contact's span ends where it starts.

    GEXF's ends are inclusive, so what goes at a step ends at the last time before it. What never
    goes ends at the last time, since NetworkX cannot read a spell without an end.
    """
    starts = as_text(times)
    ends = pl.concat([as_text(next_after(times, -1)), starts[-1:]])
    start, end = pl.lit(starts).gather("start"), pl.lit(ends).gather("end")
    end = pl.when(pl.col("start") == pl.col("end")).then(start).otherwise(end)
    return pl.format('start="{}" end="{}"', start, end)


def _edge_spells(history: History) -> pl.DataFrame:
    """The spans of edges and contacts, with their data and the `id` of their `edge` element.

    A pair has one such element for each type, and more only where its spells would overlap.
    """
    _, lasting, contacts = history.lifespans
    spans = chained(lasting, contacts._replace(end=contacts.start)).oriented(history.directed)
    frame = _as_frame(spans)
    if history.edge_data is not None and spans.data_row is not None:
        frame = frame.hstack(gathered(history.edge_data, spans.data_row))
    frame = frame.with_columns(
        *(pl.lit(None, dtype).alias(name) for name, dtype in SCHEMA.items() if name not in frame),
        free=pl.max_horizontal("end", pl.col("start") + 1),
    )
    frame = frame.sort(*_EDGE, "start", "end").with_columns(pair=pl.struct(_EDGE).rle_id())
    pair = pl.col("pair")
    overlaps = frame.filter((pair == pair.shift()) & (pl.col("start") < pl.col("free").shift()))
    is_crowded = frame["pair"].is_in(overlaps["pair"].implode())
    copies = np.zeros(len(frame), np.int64)
    copies[is_crowded] = list(_partitioned(frame.filter(is_crowded).select(pair, "start", "free")))
    frame = frame.with_columns(copy=copies).sort(pair, "copy", maintain_order=True)
    return frame.with_columns(id=pl.struct(pair, "copy").rle_id())


def _partitioned(spans: pl.DataFrame) -> Iterator[int]:
    """Greedy interval partitioning: for each span, which of its pair's parallel edges takes it."""
    for _, group in groupby(spans.iter_rows(), itemgetter(0)):
        # A heap of the parallel edges, by the step from which each is free.
        edges: list[tuple[int, int]] = []
        for _, start, free in group:
            copy = heapq.heappop(edges)[1] if edges and edges[0][0] <= start else len(edges)
            heapq.heappush(edges, (free, copy))
            yield copy


def _node_attributes(history: History) -> tuple[str, list[str]]:
    """The declarations of the attributes, and the `attvalues` element of each node."""
    if history.node_data is None:
        return "", [""] * history.nodes
    declared, columns = [], []
    for number, column in enumerate(history.node_data):
        title = _attribute(column.name, "attribute name")
        declared.append(f'<attribute id="{number}" title={title} type="{_type_name(column)}"/>\n')
        values = _attributes(column.cast(pl.String), "value")
        columns.append([f'<attvalue for="{number}" value={v}/>' if v else "" for v in values])
    joined = ["".join(row) for row in zip(*columns, strict=True)]
    declarations = f'<attributes class="node">\n{"".join(declared)}</attributes>\n'
    return declarations, [text and f"<attvalues>{text}</attvalues>" for text in joined]


def _time_format(times: pl.Series) -> str:
    if times.dtype.is_numeric():
        return "integer" if times.dtype.is_integer() else "double"
    return "date" if times.dtype == pl.Date else "dateTime"


def _type_name(column: pl.Series) -> str:
    if column.dtype.is_numeric():
        return "long" if column.dtype.is_integer() else "double"
    return "boolean" if column.dtype == pl.Boolean else "string"


def _attributes(texts: pl.Series, noun: str) -> pl.Series:
    distinct = texts.drop_nulls().unique(maintain_order=True)
    return texts.replace(
        distinct, pl.Series([_attribute(t, noun) for t in distinct], dtype=pl.String)
    )


def _attribute(text: str, noun: str) -> str:
    """Text as the value of an XML attribute."""
    if _NOT_IN_XML.search(text):
        raise InputError(f"XML cannot hold the control character in the {noun} {quoted(text)}")
    return quoteattr(text)
