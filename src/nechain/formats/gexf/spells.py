"""From GEXF's closed or open intervals, in the file's time format and zone, to half-open spells."""

import datetime as dt
import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import polars as pl

from nechain.formats.columns import time_cells
from nechain.formats.columns.cells import checked_weights
from nechain.formats.gexf.document import Document
from nechain.formats.options import ReadOptions
from nechain.formats.source import RowPlaces
from nechain.history.edge_data import WEIGHT
from nechain.support.errors import InputError
from nechain.support.wording import quoted

_OFFSET = re.compile(r"(?:UTC|GMT|Z)?(?:([+-])(\d\d?):?(\d\d)?)?")
_HAS_ZONE = r"[T ].*(Z|[+-][0-9]{2}(:?[0-9]{2})?)$"
_WHOLE_FLOATS = 2**53


def parse_times(
    texts: Sequence[str | None], settings: dict[str, str], rows: RowPlaces, options: ReadOptions
) -> pl.Series:
    """Times, with null for a missing or an infinite one. The graph's zone applies to datetimes."""
    cells = pl.Series(texts, dtype=pl.String).str.strip_chars()
    for role in ("start", "end"):
        cells = time_cells.without_open_bounds(cells, role)

    def parsed(cells: pl.Series) -> pl.Series:
        times = time_cells.as_times(cells, options.time_format, rows)
        return time_cells.alike([times], rows.name)[0]

    zone = settings.get("timezone", "").strip()
    if not zone:
        return parsed(cells)
    has_zone = cells.str.contains(_HAS_ZONE).fill_null(False)
    zoned, local = parsed(cells.set(~has_zone, None)), parsed(cells.set(has_zone, None))
    if local.dtype == pl.Date and (has_zone.any() or _time_format(settings) == "datetime"):
        local = local.cast(pl.Datetime("us"))
    if isinstance(local.dtype, pl.Datetime) and local.dtype.time_zone is None:
        local = _in_utc(local, zone, rows)
    zoned, local = time_cells.alike([zoned, local], rows.name)
    return local.fill_null(zoned)


def spell_frame(document: Document, name: str, options: ReadOptions) -> pl.DataFrame:
    """The spells as node, edge, start, end and row, then the weights that change, with `value`.

    A timestamp has start = end. Intervals that hold no time are left out.
    """
    spells = [*document.spells, *document.weights]
    count = len(spells)
    nodes, edges, starts, ends, is_start_open, is_end_open, is_timestamp, lines, _ = zip(
        *spells, strict=True
    )
    rows = RowPlaces(name, 0, pl.Series([*lines, *lines, 1]), "line")
    given = [*starts, *ends, document.settings.get("start")]
    times = parse_times(given, document.settings, rows, options)
    if times[: 2 * count].null_count() == 2 * count:
        raise InputError(
            f"{name}: is a static graph: no node or edge has a time; give a folder or an archive "
            "of such files, one for each time"
        )
    rows.refuse(times[count:-1] < times[:count], "the spell ends before it starts")
    is_contact = pl.Series(is_timestamp)
    if document.facts.get("kind") == "contacts":
        is_edge = pl.Series(edges, dtype=pl.Int64).is_not_null()
        is_contact |= is_edge & (times[:count] == times[count:-1]).fill_null(False)
    is_end_closed = ~pl.Series(is_end_open) & ~is_contact
    moves = pl.concat([pl.Series(is_start_open), is_end_closed, pl.Series([False])])
    moves &= times.is_not_null()
    if moves.any() and _is_continuous(times, document.settings):
        times = times.cast(pl.Float64)
    moved = time_cells.next_after(times).zip_with(moves, times)
    values = [None] * len(document.spells) + [s.attributes.get("value") for s in document.weights]
    frame = pl.DataFrame(
        {
            "node": pl.Series(nodes, dtype=pl.String),
            "edge": pl.Series(edges, dtype=pl.Int64),
            "start": moved[:count],
            "end": moved[count:-1],
            "row": lines,
            "value": checked_weights(pl.Series(values, dtype=pl.String), rows),
            "is_weight": pl.int_range(count, eager=True) >= len(document.spells),
        }
    )
    # What has no start is there from the first time in the file, or before it if it ends then.
    first = times.sort(nulls_last=True)[:1]
    if (frame["start"].is_null() & (frame["end"] <= first)).any():
        first = first - 1 if first.dtype.is_numeric() else time_cells.next_after(first, -1)
    frame = frame.with_columns(frame["start"].fill_null(first))
    return frame.filter(is_contact | (frame["start"] < frame["end"]).fill_null(True))


def with_changing_weights(edges: pl.DataFrame, weights: pl.DataFrame) -> pl.DataFrame:
    """Edge spells, cut wherever their weight changes. A timestamp's weight holds until the next."""
    changes: defaultdict[int, dict[Any, float | None]] = defaultdict(dict)
    physical = pl.col("start", "end").to_physical()
    for edge, start, end, value in weights.select("edge", physical, "value").sort("start").rows():
        changes[edge][start] = value
        if end not in (None, start):
            changes[edge][end] = None
    times = {edge: sorted(values) for edge, values in changes.items()}
    pieces = []
    for index, (edge, start, end) in enumerate(edges.select("edge", physical).rows()):
        known = times.get(edge, [])
        first = bisect_right(known, start)
        inner = known[first : None if end is None else bisect_right(known, end)]
        for place, bounds in enumerate(
            pairwise([start, *(t for t in inner if t != end), end]), first
        ):
            pieces.append((index, *bounds, changes[edge][known[place - 1]] if place else None))
    schema: dict[str, Any] = {
        "index": pl.UInt32,
        **edges.select(physical).schema,
        WEIGHT: pl.Float64,
    }
    cut = pl.DataFrame(pieces, schema, orient="row")
    edges = edges[cut["index"]]
    return edges.with_columns(
        cut["start"].cast(edges["start"].dtype),
        cut["end"].cast(edges["end"].dtype),
        cut[WEIGHT].fill_null(edges.get_column(WEIGHT, default=1.0)),
    )


def _time_format(settings: dict[str, str]) -> str:
    """The schema's default is double. GEXF 1.1 calls the setting `timetype`."""
    return settings.get("timeformat", settings.get("timetype", "double")).lower()


def _is_continuous(times: pl.Series, settings: dict[str, str]) -> bool:
    """Whether whole numbers stand for real ones, so that [1, 2] and [3, 4] have a gap between."""
    is_real = _time_format(settings) in ("double", "float")
    return is_real and times.dtype.is_integer() and (times.abs() < _WHOLE_FLOATS).all()


def _in_utc(local: pl.Series, zone: str, rows: RowPlaces) -> pl.Series:
    """A local time that comes twice, as the clocks go back, is taken as the earlier one."""
    if offset := _OFFSET.fullmatch(zone):
        sign, hours, minutes = offset.groups("0")
        ahead = dt.timedelta(hours=int(hours), minutes=int(minutes)) * (-1 if sign == "-" else 1)
        return (local - ahead).dt.replace_time_zone("UTC")
    try:
        times = local.dt.replace_time_zone(zone, ambiguous="earliest", non_existent="null")
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{rows.name}: the timezone {quoted(zone)} is unknown; "
            "write it like Europe/Paris or +01:00"
        ) from None
    cause = f"the time {{}} does not exist in {zone}, whose clocks skipped it"
    rows.refuse(times.is_null() & local.is_not_null(), cause, local)
    return times.dt.convert_time_zone("UTC")
