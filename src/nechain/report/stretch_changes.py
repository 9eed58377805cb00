"""The nodes and edges that changed during an atypical stretch, and a subgraph to draw them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.history import History
from nechain.history.spans import Spans, chained
from nechain.history.times import steps_before, steps_until
from nechain.support.arrays import Codes, Flags
from nechain.support.wording import counted, sentence, with_and

CAME, WENT, BOTH, STAYED = "came", "went", "came and went", "stayed"
_LEADERS_OF_EACH_SORT, _MOST_NODES_DRAWN, _MOST_EDGES_DRAWN = 3, 45, 140


class Subgraph(NamedTuple):
    """A small part of the network, by label. Each item is CAME, WENT, BOTH or STAYED."""

    nodes: dict[Any, str]
    edges: dict[tuple[Any, Any], str]
    leaders: list[Any]
    # How many of the stretch's changed pairs are among the edges.
    pairs_shown: int


@dataclass(frozen=True, eq=False)
class StretchChanges:
    """The steps from `first` to `last` of a history, and the nodes and edges that they touch."""

    history: History
    first: int
    last: int
    nodes: Spans
    # In a history of contacts, the stretch's contacts, and no edges.
    contacts: Spans
    edges: Spans

    @classmethod
    def of(cls, history: History, start: Any, end: Any) -> StretchChanges:
        """The changes between two times of a history, both included."""
        first = max(steps_before(history.times, start), 1)
        last = steps_until(history.times, end) - 1
        nodes, edges, contacts = history.net().lifespans
        nodes, edges = (
            spans.take((spans.start <= last) & (spans.end >= first)) for spans in (nodes, edges)
        )
        contacts = contacts.take((first <= contacts.start) & (contacts.start <= last))
        return cls(history, first, last, nodes, contacts, edges)

    def account(self) -> str:
        """The counts, in a sentence."""
        clauses = []
        if len(self.contacts.start):
            ends = np.unique(self.contacts.ends().source)
            contacts, pairs = len(self.contacts.start), pair_count(self.contacts)
            clauses.append(
                f"{counted(contacts, 'contact')} on {counted(pairs, 'pair')} "
                f"among {counted(len(ends), 'node')}"
            )
        for happened, verb in ((self._came, CAME), (self._went, WENT)):
            parts = ((self.nodes, "node"), (self.edges, "edge"))
            counts = ((int(happened(spans).sum()), noun) for spans, noun in parts)
            if phrases := [counted(count, noun) for count, noun in counts if count]:
                is_first_sight = self.history.table.only_contacts()
                clauses.append(f"{with_and(phrases)} {'first seen' if is_first_sight else verb}")
        return sentence("; ".join(clauses) or "nothing came or went")

    def busiest(self, count: int) -> list[tuple[Any, int]]:
        """The nodes with the most contacts or changed edges, and how many those are."""
        load = self._event_counts
        codes = np.argsort(-load, kind="stable")[:count]
        return [
            (self.history.labels[code], int(load[code])) for code in codes.tolist() if load[code]
        ]

    @property
    def pairs(self) -> int:
        """The number of pairs that changed or were in contact."""
        return pair_count(self._changes)

    def subgraph(self, named: tuple[Any, ...] = ()) -> Subgraph:
        """The busiest nodes and the first of those `named`, with some of those they dealt with."""
        labels, changes = self.history.labels, self._changes
        wanted = [label for label, _ in self.busiest(_LEADERS_OF_EACH_SORT)]
        leaders = list(dict.fromkeys([*named[:_LEADERS_OF_EACH_SORT], *wanted]))
        codes = np.array([labels.index_of(label) for label in leaders], np.int32)
        is_drawn = np.zeros(len(labels), np.bool_)
        is_drawn[self._around(codes)] = True
        changes = changes.take(is_drawn[changes.source] & is_drawn[changes.target])
        steady = self.edges.take(is_drawn[self.edges.source] & is_drawn[self.edges.target])
        # The leaders' edges come first, so that they are the ones kept in a dense graph.
        is_minor = ~(np.isin(changes.source, codes) | np.isin(changes.target, codes))
        statuses = self._statuses(changes.take(np.argsort(is_minor, kind="stable")))
        edges = dict(list(statuses.items())[:_MOST_EDGES_DRAWN])
        shown = len(edges)
        for pair, status in self._statuses(steady).items():
            if status == STAYED and len(edges) < _MOST_EDGES_DRAWN:
                edges.setdefault(pair, status)
        nodes = self._statuses(self.nodes.take(is_drawn[self.nodes.source]))
        return Subgraph(
            {labels[code]: status for (code, _), status in nodes.items()},
            {
                (labels[source], labels[target]): status
                for (source, target), status in edges.items()
            },
            leaders,
            shown,
        )

    def _around(self, leaders: Codes) -> list[int]:
        """The leaders; their partners in turn; then other changed pairs and nodes."""
        changes, load = self._changes, self._event_counts
        partners = []
        for leader in leaders.tolist():
            ends = (
                changes.target[changes.source == leader],
                changes.source[changes.target == leader],
            )
            others = np.unique(np.concatenate(ends))
            partners.append(others[np.argsort(-load[others], kind="stable")][:_MOST_NODES_DRAWN])
        in_turn = [
            each[place]
            for place in range(_MOST_NODES_DRAWN)
            for each in partners
            if place < len(each)
        ]
        pairs = np.column_stack([changes.source, changes.target]).ravel()
        lone = self.nodes.source[self._came(self.nodes) | self._went(self.nodes)]
        order = np.concatenate([leaders, np.array(in_turn, np.int32), pairs, lone])
        firsts = np.sort(np.unique(order, return_index=True)[1])
        chosen: list[int] = order[firsts[:_MOST_NODES_DRAWN]].tolist()
        return chosen

    def _statuses(self, spans: Spans) -> dict[tuple[int, int], str]:
        statuses: dict[tuple[int, int], str] = {}
        columns = (spans.source, spans.target, self._came(spans), self._went(spans))
        for source, target, came, went in zip(*(each.tolist() for each in columns), strict=True):
            status = BOTH if came and went else CAME if came else WENT if went else STAYED
            statuses[source, target] = (
                status if statuses.get((source, target), status) == status else BOTH
            )
        return statuses

    @property
    def _changes(self) -> Spans:
        """The contacts, and the edges that came or went."""
        lasting = self.contacts._replace(end=np.full_like(self.contacts.end, self.last + 1))
        return chained(lasting, self.edges.take(self._came(self.edges) | self._went(self.edges)))

    @property
    def _event_counts(self) -> Any:
        changes = self._changes
        others = changes.target[changes.target != changes.source]
        return np.bincount(np.append(changes.source, others), minlength=self.history.nodes)

    def _came(self, spans: Spans) -> Flags:
        return spans.start >= self.first

    def _went(self, spans: Spans) -> Flags:
        return spans.end <= self.last


def pair_count(spans: Spans) -> int:
    """The number of distinct pairs, in the orientation that they have."""
    return pl.Series(spans.source.astype(np.int64) << 32 | spans.target).n_unique()
