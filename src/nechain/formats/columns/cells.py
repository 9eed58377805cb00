"""The meaning of cells: labels, event names, flags and numbers."""

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl

from nechain.formats.columns.clocks import clock_text
from nechain.formats.source import RowPlaces
from nechain.history.building.frames import EVENT_TYPE
from nechain.history.events import EVENT_NAMES, TICK_NAME
from nechain.history.node_attributes import MISSING
from nechain.support.arrays import Ints
from nechain.support.errors import InputError
from nechain.support.wording import quoted

NUMBER = r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?"

# "add" and "remove" are of an edge if the row has a target, and else of a node.
_VERBS = {
    "add": ("add", "added", "insert", "create", "connect", "up", "+", "+1", "1"),
    "remove": ("remove", "removed", "delete", "deleted", "del", "disconnect", "down", "-", "-1"),
}
_NOUNS = {"node": "node", "vertex": "node", "edge": "edge", "link": "edge"}
_EVENT_WORDS = {
    spelling: meaning
    for verb, synonyms in _VERBS.items()
    for word in synonyms
    for spelling, meaning in [
        (word, verb),
        *((word + name, f"{verb}_{noun}") for name, noun in _NOUNS.items()),
        *((name + word, f"{verb}_{noun}") for name, noun in _NOUNS.items()),
    ]
} | {name: name for name in ("contact", TICK_NAME)}
TRUTHS = dict.fromkeys(("true", "t", "yes", "y", "1", "1.0"), True) | dict.fromkeys(
    ("false", "f", "no", "n", "0", "0.0"), False
)
# R writes the id 100000 as 1e+05.
_SCIENTIFIC_ID = r"^[1-9](\.[0-9]{1,4})?[eE]\+(0[5-9]|1[0-5])$"
_LABELS_EXAMINED = 1000
_SAMPLE_RUNS = 10
_BETWEEN_WORDS = re.compile(r"(?<=[a-z])[ _-](?=[a-z])")
_FORMULA = r"^'*[=+\-@\t\r]"
_SIGNED_NUMBER = rf"^'*{NUMBER}$"


def guarded(cells: pl.Series) -> pl.Series:
    """Text that a spreadsheet would run, with an apostrophe before it. Numbers stay plain."""
    risky = _is_risky(cells)
    return ("'" + cells).zip_with(risky, cells).alias(cells.name) if risky.any() else cells


def unguarded(cells: pl.Series) -> pl.Series:
    """The inverse of `guarded`."""
    marked = cells.str.starts_with("'")
    if not marked.any():
        return cells
    return cells.str.slice(1).zip_with(marked & _is_risky(cells), cells)


def _is_risky(cells: pl.Series) -> pl.Series:
    risky = cells.str.contains(_FORMULA).fill_null(False)
    return risky & ~cells.str.contains(_SIGNED_NUMBER).fill_null(False) if risky.any() else risky


def as_labels(cells: pl.Series, name: str) -> pl.Series:
    """Labels as integers or as text, with null for an empty cell."""
    if cells.dtype.is_float():
        # Data frames turn whole numbers into floats when one is missing.
        cells = cells.fill_nan(None)
        whole = cells.cast(pl.Int64, strict=False)
        if whole.null_count() == cells.null_count() and (whole == cells).all():
            return whole
    if cells.dtype.is_integer():
        narrow = cells.cast(pl.Int64, strict=False)
        if narrow.null_count() == cells.null_count():
            return narrow
    try:
        text = cells.cast(pl.String)
    except pl.exceptions.PolarsError:
        raise InputError(
            f"{name}: the column {quoted(cells.name)} holds {cells.dtype}, which cannot name nodes"
        ) from None
    return text.replace("", None) if (text == "").any() else text


def are_integer_ids(source: pl.Series, target: pl.Series) -> bool:
    """Whether the first labels are whole numbers, but for missing values and R's 1e+05."""
    if not (can_be_text(source) and can_be_text(target)):
        return False
    labels = pl.concat([clock_text(ids.head(_LABELS_EXAMINED)) for ids in (source, target)])
    others = _non_integers(labels)
    if len(others) == labels.count() or not is_integer_notation(others).all():
        return False
    # A label such as 007 is a code, and no number.
    return not labels.str.contains("^0[0-9]").any()


def is_integer_notation(labels: pl.Series) -> pl.Series:
    """Which labels mean something else among whole numbers than they do among words."""
    if labels.is_empty():
        return labels.is_null()  # Even on no rows, a pattern is slow to compile.
    return labels.str.contains(_SCIENTIFIC_ID) | labels.str.to_lowercase().is_in(MISSING)


def as_integer_ids(labels: pl.Series) -> pl.Series:
    """Text labels with null for a missing value and 100000 for 1e+05."""
    if (others := _non_integers(labels)).is_empty():
        return labels
    others = others.unique()
    odd = others.filter(is_integer_notation(others))
    if odd.is_empty():
        return labels
    plain = odd.cast(pl.Float64, strict=False).round().cast(pl.Int64, strict=False)
    return labels.replace(odd, plain.cast(pl.String))


def plain_integers(cells: pl.Series) -> pl.Series | None:
    """Text as integers, if every cell is one that has no sign, padding or gap."""
    if cells.dtype != pl.String or cells.is_empty():
        return None
    if (numbers := cells.cast(pl.Int64, strict=False)).has_nulls():
        return None
    # Any other way to write these numbers is longer.
    is_shortest = cells.str.len_bytes().cast(pl.Int64).sum() == digit_count(numbers.to_numpy())
    return numbers if is_shortest else None


def digit_count(numbers: Ints) -> int:
    """The digits that it takes to write some numbers from 0 up."""
    powers = (10**exponent for exponent in range(1, len(str(numbers.max()))))
    return len(numbers) + sum(int(np.count_nonzero(numbers >= power)) for power in powers)


def _non_integers(labels: pl.Series) -> pl.Series:
    numbers = labels.cast(pl.Int64, strict=False)
    return labels.filter(numbers.is_null()).drop_nulls() if numbers.has_nulls() else labels[:0]


def sample_rows[T: (pl.Series, pl.DataFrame)](rows: T, count: int) -> T:
    """About so many rows, in runs from all over a table, or all of them if there are no more."""
    if len(rows) <= count:
        return rows
    # Slices cost nothing, whereas picking single rows may copy the whole column.
    starts = range(0, len(rows), -(-len(rows) // _SAMPLE_RUNS))
    return pl.concat([rows.slice(start, count // _SAMPLE_RUNS) for start in starts])


def can_be_text(cells: pl.Series) -> bool:
    """Whether a column has any values, of a type that converts to text."""
    if isinstance(cells.dtype, pl.Duration):
        cells = clock_text(cells)  # Only those of less than a day have a text.
    is_opaque = cells.dtype.is_nested() or cells.dtype in (pl.Object, pl.Binary)
    return not is_opaque and cells.null_count() < len(cells)


def as_flags(cells: pl.Series, rows: RowPlaces) -> pl.Series:
    """Booleans, with null for an empty cell or a missing value."""
    if cells.count() and not can_be_text(cells):
        raise InputError(f"{rows.name}: the column {quoted(cells.name)} does not hold flags")
    text = clock_text(cells).str.to_lowercase()
    flags = text.replace_strict(TRUTHS, default=None, return_dtype=pl.Boolean)
    rows.refuse(flags.is_null() & ~text.is_in(MISSING), "{} is neither true nor false", cells)
    return flags


def as_amounts(cells: pl.Series) -> pl.Series:
    """Numbers, with true as 1 and false as 0, and null for anything else."""
    return as_numbers(clock_text(cells).str.to_lowercase().replace({"true": "1", "false": "0"}))


def event_meanings(cells: pl.Series) -> dict[str, str | None]:
    """What each distinct cell says happened, or None if it is not the name of an event."""
    return {
        cell: _EVENT_WORDS.get(_BETWEEN_WORDS.sub("", cell.lower()).strip())
        for cell in cells.cast(pl.String).drop_nulls().unique().to_list()
    }


def as_events(cells: pl.Series, has_target: pl.Series, rows: RowPlaces) -> pl.Series:
    """The event of each row."""
    text = cells.cast(pl.String)
    meanings = event_meanings(text)

    def named(noun: str) -> pl.Series:
        full = {
            cell: f"{word}_{noun}" if word in _VERBS else word for cell, word in meanings.items()
        }
        return text.replace_strict(full, default=None, return_dtype=EVENT_TYPE).cast(EVENT_TYPE)

    events = named("edge")
    if _VERBS.keys() & meanings.values():
        events = events.zip_with(has_target, named("node"))
    known = ", ".join((*EVENT_NAMES, *_VERBS))
    rows.refuse(events.is_null(), f"{{}} is not an event; use one of {known}", cells)
    return events


def as_numbers(cells: pl.Series) -> pl.Series:
    """Floats, with null for what is not a finite number. A decimal comma is read as a point."""
    numbers = cells.cast(pl.Float64, strict=False)
    if cells.dtype == pl.String and numbers.null_count() > cells.null_count():
        numbers = (
            cells.str.strip_chars()
            .str.replace_many([",", "\N{MINUS SIGN}"], [".", "-"])
            .cast(pl.Float64, strict=False)
        )
    return numbers if numbers.is_finite().all() else numbers.set(~numbers.is_finite(), None)


def has_doubtful_commas(cells: pl.Series) -> pl.Series:
    """The cells such as 1,234, unless the column shows elsewhere that its comma is decimal."""
    commas = cells.str.contains(",", literal=True)
    if not commas.any():
        return commas
    doubtful = cells.str.contains(r"^\s*[+-]?[1-9][0-9]{0,2},[0-9]{3}\s*$")
    return commas & ((doubtful == commas).all() or cells.str.contains(".", literal=True).any())


def refuse_grouped_digits(cells: pl.Series, rows: RowPlaces) -> None:
    """Refuse a comma that may mark thousands or decimals."""
    if cells.dtype == pl.String:
        cause = "the comma in {} may mark thousands or decimals; write decimals with a point"
        rows.refuse(has_doubtful_commas(cells), cause, cells)


def refuse_grouping_points(cells: pl.Series, rows: RowPlaces) -> None:
    """Refuse a column such as 950 and 1.200, where decimal commas are the custom."""
    points = cells.str.contains(".", literal=True)
    if (points == cells.str.contains(r"^[+-]?[1-9][0-9]{0,2}(\.[0-9]{3})+$")).all():
        cause = "the point in {} may mark thousands; remove it, or give --time-format number"
        rows.refuse(points, cause, cells)


def checked_weights(cells: pl.Series, rows: RowPlaces) -> pl.Series:
    """The weight of each row, with null for an empty cell. Any other cell must be a number."""
    refuse_grouped_digits(cells, rows)
    weights = as_numbers(cells)
    rows.refuse(weights.is_null() & cells.is_not_null(), "the weight {} is not a number", cells)
    return weights


def heavy_enough(weights: Sequence[Any], threshold: float, name: str) -> pl.Series:
    """Which edges of a graph reach the threshold. One without a weight weighs 1."""
    text = pl.Series(
        [None if weight is None else str(weight) for weight in weights], dtype=pl.String
    )
    if len(text) and text.null_count() == len(text):
        raise InputError(f"{name}: --min-weight needs weights, and no edge has one")
    numbers = as_numbers(text.fill_null("1"))
    if numbers.has_nulls():
        bad = text.filter(numbers.is_null())[0]
        raise InputError(f"{name}: the weight {quoted(bad)} is not a number")
    return numbers >= threshold
