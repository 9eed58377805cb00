"""A world as named arrays of plain numbers, and back."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.engine.lanes import aligned_cells
from nechain.models.adaptive.parts.storage import (
    records_from,
)
from nechain.models.adaptive.ticks.kernel.world import ITEM, NODE, STATE, World
from nechain.support.arrays import Record
from nechain.support.errors import ModelError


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
    cells = aligned_cells(len(like.cells))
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
