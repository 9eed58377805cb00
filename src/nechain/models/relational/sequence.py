"""A history as a sequence of relational events, with the nodes that are at risk of each."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.history.edge_data import EDGE_TYPE, WEIGHT
from nechain.history.events import ADD_EDGE, CONTACT
from nechain.history.history import History
from nechain.history.properties.ties import usual_interval
from nechain.history.spans import Spans, chained, merged
from nechain.history.times import FOREVER, Times, is_calendar, unit_seconds
from nechain.models.chain.replay import label_ranks
from nechain.support.arrays import Codes, Flags, Floats, Ints, Records, records

# The actions, in their order within a step. An interaction is a contact or the start of a tie.
# Ties end after others form, because a pair that was tied before a step cannot form in it. A node
# enters the risk set after its first step, in which it was certain to take part.
INTERACT, DISSOLVE, LEAVE, ENTER = range(4)
EVENT = np.dtype(
    [
        ("time", np.float64),
        ("source", np.int32),
        ("target", np.int32),
        # An interaction's weight, or the duration of a tie that ends.
        ("amount", np.float32),
        ("edge_type", np.int32),
        ("action", np.int32),
    ],
    align=True,
)
SCALE_COUNT = 4
_LEAST_SCALE_RATIO = 3.0


class Structure(NamedTuple):
    """What sort of network a sequence describes. It decides which statistics mean anything."""

    directed: bool
    # Whether no node is both a source and a target.
    bipartite: bool
    # Whether interactions start ties that last, and whether a pair can hold only one at a time.
    lasting: bool
    simple: bool
    weighted: bool
    typed: bool


@dataclass(frozen=True)
class EventSequence:
    """Events in time order, over a history's node codes. Loops are left out.

    Times count from the first step, in seconds where the history has a calendar.
    """

    events: Records
    structure: Structure
    # In a bipartite network, which nodes are targets.
    is_target: Flags
    # The time of each step, and the ties over those steps, if ties last.
    step_times: Floats
    ties: Spans
    # Which ties were not seen to end: they outlast the history, or one of their nodes.
    censored: Flags
    edge_types: tuple[str, ...]
    # The steps' times as the history gives them.
    history_times: Times
    loops: int

    @property
    def node_count(self) -> int:
        """The number of nodes."""
        return len(self.is_target)

    def interactions(self) -> Ints:
        """The positions of the contacts, or of the ties' starts."""
        return np.flatnonzero(self.events["action"] == INTERACT)

    def time_scales(self) -> Floats:
        """Time scales for recency, from a short wait between a node's events to half the span.

        They follow the stream's own pace, so a change of unit changes no statistic.
        """
        events = self.events[self.interactions()]
        ends = pl.DataFrame(
            {
                "node": np.column_stack([events["source"], events["target"]]).ravel(),
                "time": np.repeat(events["time"], 2),
            }
        )
        waits = ends.select(pl.col("time").diff().over("node")).to_series()
        shortest = waits.filter(waits > 0).quantile(0.1) or 1.0
        span = self.step_times[-1] if len(self.step_times) else 0.0
        longest = max(span / 2, shortest * _LEAST_SCALE_RATIO ** (SCALE_COUNT - 1))
        return np.geomspace(shortest, longest, SCALE_COUNT)


def _elapsed(times: Times) -> Floats:
    """The time since the first step, in seconds if there is a calendar."""
    unit = float(unit_seconds(times)) if is_calendar(times) else 1.0
    return np.asarray((times - times[:1]).astype(np.float64) * unit)


def contact_lifetime(history: History) -> Any:
    """How long a contact lasts as a tie, even where two clocks took the samples."""
    if history.contact_lifetime != FOREVER or history.lifetime is not None:
        return history.contact_lifetime
    interval = usual_interval(history)
    return FOREVER if interval is None else interval


def event_sequence(history: History, seed: int) -> EventSequence:
    """The events of a history. Those of one step come in a random order, never the file's.

    An undirected pair gets a random orientation, except that a new node is the source.
    """
    lifetime = contact_lifetime(history)
    if lifetime != history.contact_lifetime:
        history = replace(history, known_interval=lifetime)
    is_sampled = history.has_contacts and lifetime != FOREVER
    # In net form, a tie whose weight changes is still the same tie.
    changes = (history.as_changes() if is_sampled else history).net()
    nodes, edges, contacts = changes.lifespans
    lasting = len(edges.start) > len(contacts.start)
    spans = chained(edges, contacts)
    loops = int((spans.source == spans.target).sum())
    spans = spans.take(spans.source != spans.target)
    times = _elapsed(changes.times)

    rng, ranks = np.random.default_rng(seed), label_ranks(history.labels)
    spans, is_target = _in_random_order(history, spans, nodes, ranks, rng)
    weights, types, type_names = _edge_data(changes.edge_data, spans)
    if presence_is_implied(nodes, spans):
        nodes = without_departures(nodes, len(times))
    nodes = nodes.take(np.argsort(ranks[nodes.source], kind="stable"))

    ended = spans.take((spans.end < len(times)) & lasting)
    parts = {
        INTERACT: (spans, spans.start),
        DISSOLVE: (ended, ended.end),
        LEAVE: (leaving := nodes.take(nodes.end < len(times)), leaving.end),
        ENTER: (nodes, nodes.start),
    }
    steps = np.concatenate([step for _, step in parts.values()])
    events = records(len(steps), EVENT)
    events["time"] = times[steps]
    events["action"] = np.repeat(list(parts), [len(step) for _, step in parts.values()])
    for end in ("source", "target"):
        events[end] = np.concatenate([getattr(part, end) for part, _ in parts.values()])
    amounts = np.append(weights, times[ended.end] - times[ended.start])
    events["amount"][: len(amounts)] = amounts
    events["edge_type"][: len(weights)] = types

    structure = Structure(
        directed=history.directed,
        bipartite=bool(is_target.any()),
        lasting=lasting,
        simple=lasting and not history.multigraph and not len(contacts.start),
        weighted=history.edge_weights is not None,
        typed=len(type_names) > 1,
    )
    censored = (spans.end == len(times)) | _ends_with_a_node(spans, leaving)
    events = events[np.argsort(steps, kind="stable")]
    return EventSequence(
        events, structure, is_target, times, spans, censored, type_names, changes.times, loops
    )


def _in_random_order(
    history: History, spans: Spans, nodes: Spans, ranks: Codes, rng: np.random.Generator
) -> tuple[Spans, Flags]:
    """The spans shuffled and oriented, and the targets of a bipartite network."""
    is_target = _bipartite_targets(history)
    ranked = spans.recoded(ranks).oriented(history.directed)
    order = np.lexsort((ranked.end, ranked.target, ranked.source, ranked.start))
    spans = spans.take(rng.permutation(order))
    if history.directed:
        return spans, is_target
    if is_target.any():
        swapped = is_target[spans.source]
    else:
        first_step = np.full(history.nodes, np.iinfo(np.int64).max)
        np.minimum.at(first_step, nodes.source, nodes.start)
        source_is_new = first_step[spans.source] == spans.start
        target_is_new = first_step[spans.target] == spans.start
        heads = (ranks[spans.source] < ranks[spans.target]) == (rng.random(len(spans.start)) < 0.5)
        swapped = np.where(source_is_new == target_is_new, heads, target_is_new)
    source = np.where(swapped, spans.target, spans.source)
    return spans._replace(
        source=source, target=np.where(swapped, spans.source, spans.target)
    ), is_target


def _bipartite_targets(history: History) -> Flags:
    """The nodes that are targets, if none of them is ever a source; or else no node."""
    table = history.table
    rows = (table.event == ADD_EDGE) | (table.event == CONTACT)
    is_target = np.zeros(history.nodes, np.bool_)
    is_target[table.target[rows]] = True
    return np.zeros_like(is_target) if is_target[table.source[rows]].any() else is_target


def _edge_data(data: pl.DataFrame | None, spans: Spans) -> tuple[Floats, Ints, tuple[str, ...]]:
    """The weight and the type's number with which each span started, and the types' names."""
    weights, types = np.zeros(len(spans.start)), pl.Series([""])
    if data is not None and spans.data_row is not None:
        if WEIGHT in data.columns:
            weights = data[WEIGHT].gather(spans.data_row).fill_nan(0.0).fill_null(0.0).to_numpy()
        if EDGE_TYPE in data.columns:
            types = data[EDGE_TYPE].gather(spans.data_row).cast(pl.String).fill_null("")
    return weights, types.rank("dense").to_numpy().astype(np.int64) - 1, (*types.unique().sort(),)


def presence_is_implied(nodes: Spans, edges: Spans) -> bool:
    """Whether nodes come back, and are there just when they have an edge, as in edge lists.

    Being there is then an outcome of forming ties, so an absent node must stay at risk.
    """
    if len(nodes.source) == len(np.unique(nodes.source)):
        return False
    tied = merged(edges.ends())
    return bool((tied.end - tied.start).sum() >= 0.99 * (nodes.end - nodes.start).sum())


def without_departures(nodes: Spans, step_count: int) -> Spans:
    """The spans of nodes that stay from their first arrival to the end."""
    return merged(nodes._replace(end=np.full_like(nodes.end, step_count)))


def _ends_with_a_node(ties: Spans, leaving: Spans) -> Flags:
    departures = leaving.source.astype(np.int64) << 32 | leaving.end
    source, target = (
        np.isin(end.astype(np.int64) << 32 | ties.end, departures) for end in ties[:2]
    )
    return source | target
