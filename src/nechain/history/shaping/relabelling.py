"""Shaping by node: a subset, and new names."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import polars as pl

from nechain.history.labels import LabelCoder
from nechain.history.lifespans import Lifespans
from nechain.history.shaping.deriving import derived, respanned
from nechain.support.errors import InputError
from nechain.support.wording import counted
lazy from nechain.history.history import History


def subset(history: History, nodes: Iterable[Any]) -> History:
    """The history of some nodes and the edges between them, over the same steps."""
    wanted = pl.Series(
        [str(node) for node in ([nodes] if isinstance(nodes, str) else nodes)], dtype=pl.String
    )
    text = history.labels.cast(pl.String)
    kept = text.is_in(wanted.implode()).to_numpy()
    table = history.table
    if history.has_contacts and not table.only_contacts():
        # A contact that is dropped may be what brought a kept node in.
        parts = (part.take(kept[part.source] & kept[part.target]) for part in history.lifespans)
        made = respanned(history, Lifespans._make(parts), history.times, history.labels)
    else:
        kept = np.append(kept, True)  # The spare last entry takes NO_NODE.
        made = derived(history, table.where(kept[table.source] & kept[table.target]), history.times)
    unknown = wanted.filter(~wanted.is_in(text.implode())).unique(maintain_order=True)
    if unknown.is_empty():
        return made
    return made.noted(
        f"did not find {counted(len(unknown), 'chosen node')}, such as {unknown[0]!r}"
    )


def rename(history: History, names: Mapping[Any, Any] | str, replacement: str) -> History:
    """The history under new labels. What merges is there while any of its members is."""
    old = history.labels.cast(pl.String).to_list()
    new = _substituted(old, names, replacement) if isinstance(names, str) else _mapped(old, names)
    if "" in new:
        raise InputError(f"renaming leaves the node {old[new.index('')]!r} without a label")
    if new == old:
        return history.noted("renaming changed no label")
    labels = pl.Series("label", new, pl.String)
    if not isinstance(names, str) and history.labels.dtype.is_integer():
        whole = all(isinstance(name, int | np.integer) for name in names.values())
        labels = labels.cast(pl.Int64) if whole else labels
    if labels.n_unique() == len(labels):
        return derived(history, history.table, history.times, labels)
    coder = LabelCoder()
    given = coder.codes(labels)
    ranks, labels = coder.in_label_order()
    if history.table.only_contacts():
        return derived(history, history.table.recoded(ranks[given]), history.times, labels)
    spans = Lifespans._make(part.recoded(ranks[given]) for part in history.lifespans)
    return respanned(history, spans, history.times, labels)


def _mapped(labels: list[str], names: Mapping[Any, Any]) -> list[str]:
    as_text = {str(old): str(new) for old, new in names.items()}
    return [as_text.get(label, label) for label in labels]


def _substituted(labels: list[str], pattern: str, replacement: str) -> list[str]:
    try:
        substitute = re.compile(pattern).sub
        return [substitute(replacement, label, count=1) for label in labels]
    except (re.error, IndexError) as error:
        raise InputError(f"cannot rename by {pattern!r} to {replacement!r}: {error}") from None
