"""`ScoredSteps`: consecutive steps with their statistics, which can describe any run of them."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from nechain.history.events import EVENT_NAMES, NO_NODE, EventTable, oriented, run_starts
from nechain.history.times import Times, format_time
from nechain.inference.anomalies.episodes import Flag
from nechain.inference.anomalies.signals import Statistic, finite
from nechain.inference.anomalies.stretches import Stretch
from nechain.support.arrays import Flags, Floats, Ints

_NODES_NAMED, _LEADERS = 10, 5
# Expected counts come from at most so many unflagged rows before the stretch.
_BASELINE_ROWS, _ROWS_SEARCHED = 1 << 15, 1 << 20
_DEFICITS = ("silence", "quiet_node", "stuck", "few_additions", "few_removals")
_PRIOR_COUNT = 0.1

type _Leader = dict[str, Any]


@dataclass
class ScoredSteps:
    """The first step is not judged: it only gives the start graph."""

    times: Times
    seconds: Floats
    statistics: Floats
    # Its nodes are keys, and `labels` names them.
    table: EventTable
    row_bits: Floats
    # Whether each step was flagged, and so is no part of any baseline.
    is_flagged: Flags
    labels: dict[int, Any]
    directed: bool
    zoned: bool

    def describe(
        self, start: int, stop: int, flags: Sequence[Flag], *, awaited_steps: float = 0.0
    ) -> Stretch:
        """The steps from `start` to before `stop`, with the flags about them, strongest first.

        `awaited_steps` is the number that is usual in a silence that still goes on after them.
        """
        main = flags[0]
        totals = self.statistics[:, start:stop].sum(axis=1).tolist()
        table = self.table.between(start, stop)
        counts = np.bincount(table.event, minlength=len(EVENT_NAMES))
        pairs, nodes = self._leaders(
            start, stop, totals[Statistic.USUAL_STEPS] + awaited_steps, main
        )
        if main.nodes or main.reason == "silence":
            involved = [*main.nodes, *(leader["node"] for leader in nodes)]
        else:
            bits = self.row_bits[self.table.offsets[start] : self.table.offsets[stop]]
            involved = _most_involved(table, bits, main)
        named = [self.labels[key] for key in dict.fromkeys(involved) if key in self.labels]
        return Stretch(
            # A silence lies before the step that breaks it.
            start=self.times[max(start - (main.reason == "silence"), 0)],
            end=self.times[stop - 1],
            steps=stop - start,
            events=round(totals[Statistic.SIZE] - totals[Statistic.STEPS]),
            bits=totals[Statistic.BITS],
            excess_bits=totals[Statistic.BITS] - totals[Statistic.EXPECTED],
            direction="low" if main.reason.startswith((*_DEFICITS, "predictable")) else "high",
            reasons=tuple(dict.fromkeys(flag.reason for flag in flags)),
            p_value=math.exp(-max(main.significance, 0.0)),
            nodes=tuple(named[:_NODES_NAMED]),
            kinds={
                EVENT_NAMES[event]: int(counts[event])
                for event in np.argsort(-counts, kind="stable")
                if counts[event]
            },
            leading_pairs=self._named(pairs),
            leading_nodes=self._named(nodes),
            type="new" if main.family == "new" else "atypical",
            zoned=self.zoned,
        )

    def _leaders(
        self, start: int, stop: int, usual_steps: float, flag: Flag
    ) -> tuple[list[_Leader], list[_Leader]]:
        """The pairs and the nodes whose counts lie furthest from those of the steps before."""
        offsets = self.table.offsets
        earliest = max(
            int(np.searchsorted(offsets, offsets[start] - _ROWS_SEARCHED, "right")) - 1, 1
        )
        before = earliest + np.flatnonzero(~self.is_flagged[earliest:start])
        sizes = offsets[before + 1] - offsets[before]
        is_kept = np.cumsum(sizes[::-1])[::-1] - sizes <= _BASELINE_ROWS
        before, sizes = before[is_kept], sizes[is_kept]
        rows = np.repeat(offsets[before] - np.cumsum(sizes) + sizes, sizes) + np.arange(sizes.sum())
        now, then = (self._runs(part, flag) for part in (slice(*offsets[[start, stop]]), rows))
        exposure = self.statistics[Statistic.USUAL_STEPS, before].sum()
        source, target, counts = np.hstack([now, then])
        is_now = np.arange(len(counts)) < now.shape[1]
        amounts = counts * np.stack(
            [is_now, ~is_now * (usual_steps / exposure if exposure else 0.0)]
        )
        sign = -1 if flag.reason in _DEFICITS else 1
        is_pair, is_other = target != NO_NODE, (target != NO_NODE) & (target != source)
        ends = oriented(source[is_pair], target[is_pair], self.directed)
        nodes = {"node": np.append(source, target[is_other])}
        return (
            _furthest({"source": ends[0], "target": ends[1]}, amounts[:, is_pair], sign),
            _furthest(nodes, np.hstack([amounts, amounts[:, is_other]]), sign),
        )

    def _runs(self, rows: slice | Ints, flag: Flag) -> Ints:
        """The source, target and length of each run of equal rows that a flag is about."""
        event, source, target = (column[rows] for column in self.table[1:])
        starts = np.flatnonzero(run_starts(event) | run_starts(source) | run_starts(target))
        runs: Ints = np.stack([source[starts], target[starts], np.diff(starts, append=len(event))])
        is_about = np.isin(event[starts], flag.events)
        if flag.nodes:
            is_about &= np.isin(runs[:2], flag.nodes).any(axis=0)
        return runs[:, is_about]

    def _named(self, leaders: list[_Leader]) -> tuple[_Leader, ...]:
        return tuple(
            leader | {end: self.labels[leader[end]] for end in [*leader][:-2]} for leader in leaders
        )


def alert_id(time: Any, *rest: object) -> str:
    """An id that is the same whenever the same stream is judged again."""
    return hashlib.blake2b(repr((format_time(time), *rest)).encode(), digest_size=6).hexdigest()


def _furthest(keys: dict[str, Any], amounts: Floats, sign: int) -> list[_Leader]:
    """Sum observed and expected amounts by key, and keep the largest deviances on one side."""
    columns = list(keys.values())
    _, first, groups = np.unique(
        columns[0] ^ columns[-1] >> 1, return_index=True, return_inverse=True
    )
    observed, expected = (np.bincount(groups, part, len(first)) for part in amounts)
    expected = expected.round(2)
    above, below = observed + _PRIOR_COUNT, expected + _PRIOR_COUNT
    deviance = sign * np.sign(above - below) * (above * np.log(above / below) - above + below)
    return [
        {name: int(column[first[group]]) for name, column in keys.items()}
        | {"observed": int(observed[group]), "expected": float(expected[group])}
        for group in np.argsort(-deviance, kind="stable")[:_LEADERS]
        if deviance[group] > 0
    ]


def _most_involved(table: EventTable, bits: Floats, flag: Flag) -> list[int]:
    """The top nodes: by bits if the steps cost too many, and otherwise by number of events."""
    weights = finite(bits) if flag.reason.startswith("surprising") else np.ones(len(bits))
    ends = np.concatenate([table.source, table.target])
    counts = np.tile(np.isin(table.event, flag.events), 2) & (ends != NO_NODE)
    nodes, places = np.unique(ends[counts], return_inverse=True)
    totals = np.bincount(places, np.tile(weights, 2)[counts], len(nodes))
    leading: list[int] = nodes[np.argsort(-totals, kind="stable")[:_NODES_NAMED]].tolist()
    return leading
