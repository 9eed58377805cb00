"""Labels: a sorted set, and the permutation that puts it in the order of the nodes."""

import re
from collections.abc import Callable
from dataclasses import replace

import numpy as np
import polars as pl

from nechain.archive.coders.numbers import pack_numbers, unpack_numbers
from nechain.archive.coders.permutation import Hints, pack_permutation, unpack_permutation
from nechain.archive.coders.structs import Part
from nechain.archive.coders.text import pack_texts, unpack_texts
from nechain.archive.container import Count, Whole, damaged
from nechain.history.content import Stored
from nechain.history.events import inverse
from nechain.history.history import History
from nechain.support.arrays import Bytes, Ints

# Then every gap between two numbers fits in 63 bits.
_LARGEST = 2**62 - 1


class Labels(Part, frozen=True):
    """Delta-coded numbers, as `least` and the gaps after it; or text, if `least` is None.

    With a `prefix`, even an empty one, the labels are strings. Without one they are integers.
    """

    count: Count
    least: Whole | None
    prefix: str | None = None
    members: bytes = b""
    order: bytes = b""


def label_order(labels: pl.Series) -> Ints:
    """The codes in the order of their labels: by number if all are numbered, else by UTF-8."""
    return _sorting(labels, _numbered(labels)[1])


def in_label_order(history: History) -> History:
    """The history with its nodes numbered in the order of their labels."""
    order = label_order(history.labels)
    if (order[1:] > order[:-1]).all():
        return history
    table = history.table.recoded(inverse(order).astype(np.int32)).oriented(history.directed)
    is_net = getattr(history.content, "is_net", False)
    content = Stored(table, history.times, history.labels.gather(order), is_net)
    return replace(history, content=content)


def pack_labels(labels: pl.Series, classes: Callable[[], Bytes]) -> Labels:
    """Code distinct labels in their order. `classes` gives a context for each label's rank."""
    prefix, numbers = _numbered(labels)
    order = _sorting(labels, numbers)
    in_order = (order[1:] > order[:-1]).all()
    permutation = b"" if in_order else pack_permutation(inverse(order), Hints(classes=classes()))
    if numbers is None:
        text = pack_texts(labels.gather(order).cast(pl.String))
        return Labels(len(labels), None, prefix, text, permutation)
    rising = numbers[order]
    gaps = pack_numbers(np.diff(rising) - 1)
    return Labels(len(labels), int(rising[0]), prefix, gaps, permutation)


def unpack_labels(packed: Labels, classes: Callable[[], Bytes]) -> pl.Series:
    """The labels again."""
    members = _text_members(packed) if packed.least is None else _numbers(packed, packed.least)
    if packed.order:
        members = members.gather(
            unpack_permutation(packed.order, packed.count, Hints(classes=classes()))
        )
    return members.alias("label")


def _numbers(packed: Labels, least: int) -> pl.Series:
    gaps = unpack_numbers(packed.members, max(packed.count - 1, 0)) + 1
    rising = np.append(least, gaps).cumsum()[: packed.count]
    if (rising[1:] <= rising[:-1]).any():
        raise damaged("its labels are out of range")
    numbers = pl.Series(rising)
    return numbers if packed.prefix is None else _with_prefix(packed.prefix, numbers)


def _with_prefix(prefix: str, numbers: pl.Series) -> pl.Series:
    digits = numbers.cast(pl.String)
    return prefix + digits if prefix else digits


def _text_members(packed: Labels) -> pl.Series:
    members = unpack_texts(packed.members, packed.count)
    if packed.prefix is None:
        members = members.cast(pl.Int64, strict=False)
    if members.has_nulls() or members.n_unique() < packed.count:
        raise damaged("a label is missing or repeated")
    return members


def _numbered(labels: pl.Series) -> tuple[str | None, Ints | None]:
    """The common prefix and the numbers, if each label is exactly that prefix and a number."""
    if labels.dtype.is_integer():
        prefix, numbers = None, labels.cast(pl.Int64)
    elif labels.is_empty():
        return "", None
    else:
        prefix = re.split(r"[0-9]|^-[0-9]", labels[0], maxsplit=1)[0]
        numbers = (labels.str.strip_prefix(prefix) if prefix else labels).cast(
            pl.Int64, strict=False
        )
        if numbers.has_nulls() or not (_with_prefix(prefix, numbers) == labels).all():
            return "", None
    values = numbers.to_numpy()
    if len(values) and values.min() >= -_LARGEST and values.max() <= _LARGEST:
        return prefix, values
    return None if prefix is None else "", None


def _sorting(labels: pl.Series, numbers: Ints | None) -> Ints:
    # Labels are distinct, so no sort has a tie to break.
    if numbers is None:
        return labels.cast(pl.String).arg_sort().to_numpy().astype(np.int64)
    return np.argsort(numbers)
