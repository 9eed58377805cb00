"""A world as named arrays of plain numbers, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.engine.lanes import aligned_cells
from nechain.models.adaptive.ticks.world import ITEM, NODE, STATE, World
from nechain.support.arrays import Records, records
from nechain.support.errors import ModelError

_DAMAGED = "the saved state is damaged: its arrays do not fit together"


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
    if len(arrays["nodes"]) % NODE.itemsize or len(arrays["items"]) % ITEM.itemsize:
        raise ModelError(_DAMAGED)
    cells = aligned_cells(len(like.cells))
    cells[:] = arrays["cells"]
    world = World(
        state=_records(arrays["state"], records(0, STATE))[0],
        nodes=_records(arrays["nodes"], like.nodes),
        items=_records(arrays["items"], like.items),
        pairs=arrays["pairs"].copy(),
        trees=arrays["trees"].copy(),
        networks=_records(arrays["networks"], like.networks),
        cells=cells,
        queues=like.queues[:, :1].copy(),
        rows=like.rows[:1].copy(),
    )
    if not _fits_together(world):
        raise ModelError(_DAMAGED)
    return world


def _fits_together(world: World) -> bool:
    state, slots = world.state, len(world.pairs)
    return bool(
        (len(world.nodes), len(world.items)) == (state.node_count, state.item_count)
        and len(world.trees) == state.tree_starts[-1]
        and slots.bit_count() == 1
        and slots >= 4 * (state.item_count - 2 * state.node_count)
    )


def _records(stored: NDArray[Any], like: Records) -> Records:
    made = np.zeros(len(stored) // like.itemsize, like.dtype)
    made.view(np.uint8)[:] = stored
    return made
