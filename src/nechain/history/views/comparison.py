"""Whether two event tables say the same, whatever their codes and their order within steps."""

import numpy as np
import polars as pl

from nechain.history.content import Content
from nechain.history.labels import LabelCoder
from nechain.history.table import NO_NODE, oriented
from nechain.history.times import Times, is_dated


def same_content(first: Content, second: Content, directed: bool) -> bool:
    """Whether the steps fall at the same times and hold the same labelled events."""
    if not _same_times(first.times, second.times):
        return False
    if not np.array_equal(first.table.offsets, second.table.offsets):
        return False
    coder = LabelCoder()
    return _sorted_rows(first, coder, directed).equals(_sorted_rows(second, coder, directed))


def _same_times(first: Times, second: Times) -> bool:
    if is_dated(first) != is_dated(second) or not np.array_equal(first, second):
        return False
    # NumPy compares an integer with a float by rounding the integer.
    return np.array_equal(first.astype(second.dtype), second) and np.array_equal(
        second.astype(first.dtype), first
    )


def _sorted_rows(content: Content, coder: LabelCoder, directed: bool) -> pl.DataFrame:
    table = content.table
    codes = np.append(coder.codes(content.labels), np.int32(NO_NODE))
    source, target = oriented(codes[table.source], codes[table.target], directed)
    rows = {"step": table.row_steps(), "event": table.event, "source": source, "target": target}
    return pl.DataFrame(rows).sort(list(rows))
