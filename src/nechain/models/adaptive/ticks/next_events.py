"""The probability that each known node and pair changes in the next step."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT, REMOVE_EDGE, REMOVE_NODE
from nechain.models.adaptive.ticks.state import END, LEAVE, PAIR, PRESENCE, RETURN, TickModel
from nechain.support.arrays import Bytes, Codes, Floats, Records

# Masks of a pair's types of event: those from its first end, those to it, and those of edges.
_TYPES_BY_SIDE, _EDGE_TYPES = (0b0101, 0b1010), 0b0011


class EventProbabilities(NamedTuple):
    """Events that could come in the next step, in no order."""

    event: Bytes
    source: Codes
    target: Codes
    probability: Floats


def item_probabilities(model: TickModel, simulations: Iterable[TickModel]) -> Floats:
    """By item. Each simulation is a copy of the model that has drawn one step more.

    A watched item's probability depends on the outcomes before it, so it is a Monte Carlo average
    over the simulations. An item in a pool has its share of that pool's usual count.
    """
    state = model.state
    items = model.items[: state.item_count]
    asked = []
    for simulated in simulations:
        later = simulated.items[: len(items)]
        asked.append(np.where(later["asked"] == simulated.state.step, later["probability"], 0.0))
    probabilities: Floats = np.mean(asked, axis=0)
    is_node, up = items["kind"] == PRESENCE, items["up"]
    pools = {LEAVE: is_node & up, RETURN: is_node & ~up, END: ~is_node & up}
    for pool, members in pools.items():
        is_pooled = members & ~items["watched"] & bool(state.stateful)
        usual = float(state.usual_numbers[pool, -1])
        probabilities[is_pooled] = np.maximum(
            probabilities[is_pooled], usual / max(is_pooled.sum(), usual, 1)
        )
    return probabilities


def as_events(model: TickModel, probabilities: Floats) -> EventProbabilities:
    """The events that the items' changes would be, over node numbers from 0."""
    items: Records = model.items[: len(probabilities)]
    first, second = items["ends"].T - 1
    is_node = (items["kind"] == PRESENCE) & (first >= 0) & bool(model.state.stateful)
    node_event = np.where(items["up"], REMOVE_NODE, ADD_NODE)
    parts = [(is_node, node_event, first, np.full_like(first, -1))]
    arrival = np.where(items["event_types"] & _EDGE_TYPES, ADD_EDGE, CONTACT)
    pair_event = np.where(items["up"], REMOVE_EDGE, arrival)
    for side, ends in enumerate([(first, second), (second, first)]):
        # A pair that is down would most likely come back the way that it last was.
        was_used = items["event_types"] & _TYPES_BY_SIDE[side] > 0
        is_used = np.where(items["up"], items["copies"][:, side] > 0, was_used)
        parts.append((is_used & (items["kind"] == PAIR), pair_event, *ends))
    columns = [[column[kept] for column in (*rest, probabilities)] for kept, *rest in parts]
    event, source, target, probability = map(np.concatenate, zip(*columns, strict=True))
    return EventProbabilities(event.astype(np.uint8), source, target, probability)
