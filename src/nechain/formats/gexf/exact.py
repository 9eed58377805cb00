"""The exact events of a history, beside the spells in a GEXF file that nechain wrote.

Spells cannot show an empty step, tell a contact from a short edge, or say that an edge outlasts the
last time. So the events follow the graph as JSON, in processing instructions, which the schema
allows and other tools skip. A checksum covers both. Once the file is edited, only its spells count.

Files from nechain's first release number their events in XML attributes of the spells instead.
"""

import re
import zlib
from collections.abc import Iterator

import msgspec
import polars as pl

from nechain.formats.columns.time_cells import as_text, next_after
from nechain.formats.files import File
from nechain.formats.gexf.document import FACT, Document
from nechain.history.edge_data import SCHEMA
from nechain.history.history import History
from nechain.history.times import to_series

GRAPH_OPENING = b"<graph "
_EVENTS = re.compile(rb"<\?nechain-events ([^>]*)\?>")
_CHECKSUM = b"<?nechain-checksum "
_COLUMNS = dict.fromkeys(("time", "event", "source", "target"), pl.String)
_ROWS_PER_INSTRUCTION = 1000
_IMPLIED = "implied"
_ADDED, _REMOVED, _UNTIL, _EVENT = (FACT + name for name in ("added", "removed", "until", "event"))


def instructions(history: History) -> Iterator[str]:
    """The events, column by column. JSON's escapes keep markup out of them."""
    frame = history.to_frame()
    frame = frame.with_columns(as_text(frame["time"])).cast(pl.Schema(_COLUMNS))
    for rows in frame.iter_slices(_ROWS_PER_INSTRUCTION):
        text = msgspec.json.encode(rows.to_dict(as_series=False)).decode()
        text = text.replace("<", r"\u003c").replace(">", r"\u003e")
        yield f"<?nechain-events {text}?>\n"


def checksum_instruction(checksum: int) -> bytes:
    """What follows the events, given the CRC-32 of the file from its `graph` element on."""
    return _CHECKSUM + b"%08x?>" % checksum


def recorded_events(file: File) -> pl.DataFrame | None:
    """The events in a file's instructions, with times as text. None unless the checksum holds."""
    data = file.data
    if (end := data.rfind(_CHECKSUM)) < 0:
        return None
    # An editor may have changed the line endings.
    covered = data[data.find(GRAPH_OPENING) : end].replace(b"\r", b"")
    if not data.startswith(checksum_instruction(zlib.crc32(covered)), end):
        return None
    try:
        parts = [
            msgspec.json.decode(text, type=dict[str, list[str | float | None]])
            for text in _EVENTS.findall(covered)
        ]
        schema = _COLUMNS | {name: dtype for name, dtype in SCHEMA.items() if name in parts[0]}
        return pl.concat(pl.DataFrame(part, pl.Schema(schema)) for part in parts)
    except msgspec.DecodeError, pl.exceptions.PolarsError, LookupError, TypeError, ValueError:
        return None


def numbered_events(document: Document) -> pl.DataFrame | None:
    """The events that a file's spells number, with times as text. None unless they all do."""
    if not all(_ADDED in spell.attributes for spell in document.spells):
        return None
    rows: list[tuple[str | None, ...]] = []
    for spell in document.spells:
        ends = (spell.node, None) if spell.edge is None else document.graph.edges[spell.edge][:2]
        noun, own = "node" if spell.edge is None else "edge", spell.attributes
        opening = "contact" if own.get(_EVENT) == "contact" else f"add_{noun}"
        if own[_ADDED] != _IMPLIED:
            rows.append((spell.start, opening, *ends, own[_ADDED]))
        if _REMOVED in own:
            rows.append((own.get(_UNTIL), f"remove_{noun}", *ends, own[_REMOVED]))
    rows += [(time, "tick", None, None, "") for time in document.facts.get("ticks", "").split()]
    frame = pl.DataFrame(rows, _COLUMNS | {"place": pl.String}, orient="row")
    return frame.sort(pl.col("place").cast(pl.Int64, strict=False)).drop("place")


def agrees_with_spells(history: History, events: pl.DataFrame, document: Document) -> bool:
    """Whether the history of `numbered_events` is what the spells show, so that none was edited."""
    if history.events != (events["event"] != "tick").sum() or history.notes:
        return False
    times = to_series(history.times, history.zoned)
    texts = as_text(times).to_list()
    # The text does not tell in which unit the times were held, so each is tried.
    units: list[pl.Series] = [times]
    if isinstance(times.dtype, pl.Datetime):
        units += [times.dt.cast_time_unit("ms"), times.dt.cast_time_unit("ns")]
    node_ends = {
        (spell.node, end)
        for spell in document.spells
        if spell.node is not None and _UNTIL in spell.attributes
        for end in (spell.end, spell.attributes[_UNTIL])
    }
    removals = []
    for spell in document.spells:
        if _EVENT in spell.attributes:
            agrees = spell.end == spell.start
        elif (until := spell.attributes.get(_UNTIL)) is not None:
            agrees = spell.start != until or spell.end == until
            removals += [(spell.end, until)] * (spell.start != until)
        else:
            ends = () if spell.edge is None else document.graph.edges[spell.edge][:2]
            agrees = spell.end == texts[-1] or any((node, spell.end) in node_ends for node in ends)
        if not agrees:
            return False
    return not removals or any(
        set(zip(as_text(next_after(held, -1)), texts, strict=True)).issuperset(removals)
        for held in units
    )
