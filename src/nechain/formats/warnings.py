"""Notes on readings that are allowed, but may not be what the user meant."""

import polars as pl

from nechain.history.history import History
from nechain.support.wording import counted, quoted

_FIRST_DATE, _LAST_DATE = 18000101, 21000101
_FEW_TIMES = 10


def warnings_about(history: History) -> list[str]:
    """The notes on a history's labels and times, whatever it was read from."""
    labels = history.labels
    return [*_lookalike_notes(labels), *_decimal_twin_notes(labels), *_compact_date_notes(history)]


def may_be_snapshots(history: History) -> bool:
    """Whether the contacts come in large sets, the first two of which have much in common."""
    steps = len(history.times)
    is_few_times = steps <= _FEW_TIMES or history.events >= history.nodes * steps / 2
    if history.kind != "contacts" or steps < 2 or not is_few_times:
        return False
    opening = history.table.between(0, 2)
    pairs = pl.DataFrame([opening.source, opening.target])
    first, second = pairs[: opening.offsets[1]], pairs[opening.offsets[1] :]
    smaller = min(len(first), len(second))
    if smaller < 2 or first.n_unique() + second.n_unique() < len(pairs):
        return False
    return len(pairs) - pairs.n_unique() >= smaller / 4


def _compact_date_notes(history: History) -> list[str]:
    """As numbers, 20240131 and 20240201 are 70 apart."""
    times = history.times
    if (
        times.dtype.kind != "i"
        or not len(times)
        or not _FIRST_DATE <= times[0] <= times[-1] <= _LAST_DATE
    ):
        return []
    if pl.Series(times).cast(pl.String).str.to_date("%Y%m%d", strict=False).has_nulls():
        return []
    return [f"times such as {times[0]} are taken as numbers; for dates, give --time-format %Y%m%d"]


def _decimal_twin_notes(labels: pl.Series) -> list[str]:
    """Data frames write 2 as 2.0 in a column that has an empty cell."""
    if labels.dtype != pl.String:
        return []
    wholes = labels.filter(labels.str.ends_with(".0")).str.strip_suffix(".0")
    twins = wholes.filter(wholes.is_in(labels.implode())) if len(wholes) else wholes
    if twins.is_empty():
        return []
    return [
        f"labels such as {quoted(twins[0])} and {quoted(twins[0] + '.0')} are different nodes; "
        r"--rename '\.0$=' joins them"
    ]


def _lookalike_notes(labels: pl.Series) -> list[str]:
    """Labels are kept as given, so say when two of them would look the same."""
    if labels.dtype != pl.String or not labels.str.contains(r"[^ -~]|^ | $").any():
        return []
    forms = labels.str.normalize("NFKC").str.strip_chars()
    repeats = labels.filter(~forms.is_first_distinct())
    if repeats.is_empty():
        return []
    return [
        f"kept {counted(len(repeats), 'label')} apart from another that differs only in outer "
        f"spaces or in Unicode form, such as {quoted(repeats[0])}; --rename can join them"
    ]
