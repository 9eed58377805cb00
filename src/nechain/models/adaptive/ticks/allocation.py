"""Making a world, and making room in it.

A world as named arrays of plain numbers, and back.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.engine.simd import WIDTH, aligned_zeros
from nechain.engine.sum_tree import resum
from nechain.models.adaptive.parts.network import Learning, Shape, build_networks
from nechain.models.adaptive.parts.numbers import NUMBER_HEADS
from nechain.models.adaptive.parts.pairs import empty_pairs, with_room_for
from nechain.models.adaptive.parts.storage import aligned_records, grown_records, records_from
from nechain.models.adaptive.ticks import state as layout
from nechain.models.adaptive.ticks.settings import FEATURE_GROUPS, TickSettings
from nechain.models.adaptive.ticks.state import ITEM, NODE, STATE, World
from nechain.models.adaptive.ticks.traces import AGE, CONSTANT
from nechain.support.arrays import Floats, Record, records
from nechain.support.errors import ModelError

# The binary log odds with which each question's answer starts.
_FIRST_ODDS = {
    layout.LEAVE: -5.0,
    layout.RETURN: -4.0,
    layout.BEGIN: -4.0,
    layout.END: -5.0,
    layout.CONTINUE: 0.0,
    layout.RESUME: -4.0,
    layout.RESTORE: 1.0,
    layout.MORE: -2.0,
    layout.PARTNER: 1.0,
    layout.STRANGER: -1.0,
}
_FIRST_SPREAD = 0.05
_LONG_AGO = 10_000.0


def new_world(settings: TickSettings, **fixed: object) -> World:
    """A world without nodes. `fixed` gives the other fields of its state."""
    sizes = {
        name: getattr(settings, name)
        for name in settings.__struct_fields__
        if name in layout.STATE.fields  # type: ignore[operator]
    }
    groups = {name: name in settings.features for name in FEATURE_GROUPS}
    state = aligned_records(1, layout.STATE)[0]
    state.node_count, state.item_count = 1, layout.FIRST_ITEM
    for name, value in (sizes | groups | fixed).items():
        state[name] = value
    inputs = WIDTH * (sum(groups.values()) + groups["ends"])
    networks, cells = build_networks(_shapes(settings, inputs))
    for network in networks[: layout.QUESTIONS]:
        # Hidden units start all but silent, half of them for and half against.
        cells[network.row_weights : network.context_weights] *= np.float32(_FIRST_SPREAD)
        cells[network.output_weights : network.direct_weights] = np.resize(
            [0.5, -0.5], network.hidden
        )
        doubt = settings.doubt * np.eye(inputs).reshape(inputs, -1, WIDTH).swapaxes(0, 1)
        cells[network.head_weights :][: doubt.size] = doubt.ravel()
    items = aligned_records(layout.FIRST_ITEM, layout.ITEM)
    items["memory"][:, AGE] = _LONG_AGO
    items["memory"][layout.OTHER_NODE, CONSTANT] = 60.0
    return World(
        state,
        aligned_records(1, layout.NODE),
        items,
        empty_pairs(),
        np.zeros(0),
        networks,
        cells,
        np.zeros((layout.QUEUES, 1), np.int32),
        records(1, layout.ROW),
    )


def _shapes(settings: TickSettings, inputs: int) -> list[Shape]:
    candidates = settings.former_candidates + settings.fan * (settings.fan + 1)
    candidates += max(settings.recent_candidates, settings.sweep_candidates) + 2
    rows = {layout.PARTNER: candidates, layout.STRANGER: settings.census + 1}
    questions = [
        Shape(
            Learning(hidden=settings.hidden, negligible=settings.negligible),
            row_inputs=inputs,
            rows=rows.get(question, 1),
            heads=-(-inputs * inputs // (settings.hidden + WIDTH)),  # Their cells hold the doubt.
            direct={CONSTANT: odds} if "history" in settings.features else {},
        )
        for question, odds in _FIRST_ODDS.items()
    ]
    number = Shape(settings.numbers, context_inputs=WIDTH, heads=NUMBER_HEADS)
    return questions + [number] * layout.NUMBERS


def with_step_room(world: World, room: int) -> World:
    """The world, with room for a step that makes so many nodes and rows."""
    state = world.state
    state.room = room
    nodes, items = int(state.node_count), int(state.item_count)
    queues = world.queues
    return world._replace(
        nodes=grown_records(world.nodes, nodes + room + 1, layout.NODE, nodes),
        items=grown_records(world.items, items + 2 * room + 1, layout.ITEM, items),
        pairs=with_room_for(world.pairs, items - 2 * nodes + room),
        trees=_with_leaves(world, nodes + room + 1, items + 2 * room + 1),
        queues=queues if room <= queues.shape[1] else np.zeros((layout.QUEUES, room), np.int32),
    )


def _with_leaves(world: World, nodes: int, items: int) -> Floats:
    """The trees, with leaves for so many nodes and items. Their size changes no probability."""
    state = world.state
    if nodes <= state.node_leaves and items <= state.item_leaves:
        return world.trees
    state.node_leaves = max(state.node_leaves, 1 << (nodes - 1).bit_length())
    state.item_leaves = max(state.item_leaves, 1 << (items - 1).bit_length())
    leaves = np.where(np.arange(layout.TREES) == layout.END, state.item_leaves, state.node_leaves)
    trees, starts = np.zeros(2 * leaves.sum()), np.append(0, 2 * leaves.cumsum())
    olds = np.split(world.trees, state.tree_starts[1:-1])
    for old, new in zip(olds, np.split(trees, starts[1:-1]), strict=True):
        if len(old) and old[1] > 0:
            new[len(new) // 2 :][: len(old) // 2] = old[len(old) // 2 :]
            resum(new)
    state.tree_starts[:] = starts
    return trees


def as_arrays(world: World) -> dict[str, NDArray[Any]]:
    """Views of all that a world knows between steps."""
    state = world.state
    return {
        "state": np.frombuffer(state.tobytes(), np.uint8),
        "nodes": world.nodes[: state.node_count].view(np.uint8),
        "items": world.items[: state.item_count].view(np.uint8),
        "pairs": world.pairs,
        "trees": world.trees,
        "networks": world.networks.view(np.uint8),
        "cells": world.cells,
    }


def from_arrays(like: World, arrays: Mapping[str, NDArray[Any]]) -> World:
    """A copy of the world that `as_arrays` gave, which had the same settings as `like`."""
    fresh = as_arrays(like)
    if any(name not in arrays or arrays[name].dtype != fresh[name].dtype for name in fresh) or any(
        arrays[name].shape != fresh[name].shape for name in ("state", "networks", "cells")
    ):
        raise ModelError("the saved state is that of a model with other settings")
    state = records_from(arrays["state"], STATE)[0]
    if not _fit_together(state, arrays):
        raise ModelError("the saved state is damaged: its arrays do not fit together")
    cells = aligned_zeros(len(like.cells))
    cells[:] = arrays["cells"]
    # Room to grow takes no memory, and saves copying everything again.
    return World(
        state=state,
        nodes=records_from(arrays["nodes"], NODE, 2 * int(state.node_count)),
        items=records_from(arrays["items"], ITEM, 2 * int(state.item_count)),
        pairs=arrays["pairs"].copy(),
        trees=arrays["trees"].copy(),
        networks=arrays["networks"].copy().view(like.networks.dtype),
        cells=cells,
        queues=like.queues[:, :1].copy(),
        rows=like.rows[:1].copy(),
    )


def _fit_together(state: Record, arrays: Mapping[str, NDArray[Any]]) -> bool:
    slots = len(arrays["pairs"])
    return bool(
        len(arrays["nodes"]) == int(state.node_count) * NODE.itemsize
        and len(arrays["items"]) == int(state.item_count) * ITEM.itemsize
        and len(arrays["trees"]) == state.tree_starts[-1]
        and slots.bit_count() == 1
        and slots >= 4 * (state.item_count - 2 * state.node_count)
    )
