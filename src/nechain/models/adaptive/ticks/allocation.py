"""Allocating, growing, saving and restoring the model's arrays. Kernels cannot allocate."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nechain.engine.simd import WIDTH
from nechain.engine.sum_tree import resum
from nechain.models.adaptive.parts import version_1_records
from nechain.models.adaptive.parts.aligned_records import aligned_records, grown_records
from nechain.models.adaptive.parts.network import Architecture, Learning, build_networks
from nechain.models.adaptive.parts.numbers import NUMBER_HEADS
from nechain.models.adaptive.parts.pairs import can_hold, empty_pairs, with_room_for
from nechain.models.adaptive.parts.saving import Arrays, as_arrays, from_arrays, mismatch
from nechain.models.adaptive.ticks.settings import FEATURE_GROUPS, TickSettings
from nechain.models.adaptive.ticks.state import (
    BEGIN,
    CONTINUE,
    END,
    FIRST_ITEM,
    ITEM,
    LEAVE,
    MORE,
    NODE,
    NUMBERS,
    OTHER_NODE,
    PARTNER,
    QUESTIONS,
    QUEUES,
    RESTORE,
    RESUME,
    RETURN,
    ROW,
    SCANNED_PARTNER,
    STATE,
    TREES,
    TickModel,
)
from nechain.models.adaptive.ticks.traces import AGE, CONSTANT
from nechain.support.arrays import Floats, Record, records

# The binary log odds with which each question's answer starts.
_FIRST_ODDS = {
    LEAVE: -5.0,
    RETURN: -4.0,
    BEGIN: -4.0,
    END: -5.0,
    CONTINUE: 0.0,
    RESUME: -4.0,
    RESTORE: 1.0,
    MORE: -2.0,
    PARTNER: 1.0,
    SCANNED_PARTNER: -1.0,
}
_FIELD_OF_SETTING = {"doubt": "prior_variance", "census": "scan_limit"}
_FIRST_SPREAD = 0.05
_LONG_AGO = 10_000.0


def new_model(settings: TickSettings, **fixed: object) -> TickModel:
    """A model without nodes. `fixed` gives the fields of its state that are not settings."""
    sizes = {
        field: value
        for name, value in msgspec.structs.asdict(settings).items()
        if (field := _FIELD_OF_SETTING.get(name, name)) in (STATE.names or ())
    }
    groups = {name: name in settings.features for name in FEATURE_GROUPS}
    state = aligned_records(1, STATE)[0]
    state.node_count, state.item_count = 1, FIRST_ITEM
    for name, value in (sizes | groups | fixed).items():
        state[name] = value
    inputs = WIDTH * (sum(groups.values()) + groups["ends"])
    networks, cells = build_networks(_architectures(settings, inputs))
    for network in networks[:QUESTIONS]:
        # Hidden units start near zero, with output weights of alternating sign.
        cells[network.row_weights : network.context_weights] *= np.float32(_FIRST_SPREAD)
        cells[network.output_weights : network.direct_weights] = np.resize(
            [0.5, -0.5], network.hidden
        )
        inverse_hessian = settings.doubt * np.eye(inputs).reshape(inputs, -1, WIDTH).swapaxes(0, 1)
        cells[network.head_weights :][: inverse_hessian.size] = inverse_hessian.ravel()
    items = aligned_records(FIRST_ITEM, ITEM)
    items["traces"][:, AGE] = _LONG_AGO
    items["traces"][OTHER_NODE, CONSTANT] = 60.0
    return TickModel(
        state,
        aligned_records(1, NODE),
        items,
        empty_pairs(),
        np.zeros(0),
        networks,
        cells,
        np.zeros((QUEUES, 1), np.int32),
        records(1, ROW),
    )


def _architectures(settings: TickSettings, inputs: int) -> list[Architecture]:
    candidates = settings.former_candidates + settings.fan * (settings.fan + 1)
    candidates += max(settings.recent_candidates, settings.sweep_candidates) + 2
    rows = {PARTNER: candidates, SCANNED_PARTNER: settings.census + 1}
    questions = [
        Architecture(
            Learning(hidden=settings.hidden, negligible=settings.negligible),
            row_inputs=inputs,
            rows=rows.get(question, 1),
            # The cells of these heads hold the inverse Hessian.
            heads=-(-inputs * inputs // (settings.hidden + WIDTH)),
            direct={CONSTANT: odds} if "history" in settings.features else {},
        )
        for question, odds in _FIRST_ODDS.items()
    ]
    number = Architecture(settings.numbers, context_inputs=WIDTH, heads=NUMBER_HEADS)
    return questions + [number] * NUMBERS


def with_step_room(model: TickModel, room: int) -> TickModel:
    """The model, with room for a step that makes so many nodes and rows."""
    state = model.state
    state.room = room
    nodes, items = int(state.node_count), int(state.item_count)
    queues = model.queues
    return model._replace(
        nodes=grown_records(model.nodes, nodes + room + 1, NODE, nodes),
        items=grown_records(model.items, items + 2 * room + 1, ITEM, items),
        pairs=with_room_for(model.pairs, items - 2 * nodes + room),
        trees=_with_leaves(model, nodes + room + 1, items + 2 * room + 1),
        queues=queues if room <= queues.shape[1] else np.zeros((QUEUES, room), np.int32),
    )


def _with_leaves(model: TickModel, nodes: int, items: int) -> Floats:
    """The trees, with leaves for so many nodes and items. Their size changes no probability."""
    state = model.state
    if nodes <= state.node_leaves and items <= state.item_leaves:
        return model.trees
    state.node_leaves = max(state.node_leaves, 1 << (nodes - 1).bit_length())
    state.item_leaves = max(state.item_leaves, 1 << (items - 1).bit_length())
    leaves = np.where(np.arange(TREES) == END, state.item_leaves, state.node_leaves)
    trees, starts = np.zeros(2 * leaves.sum()), np.append(0, 2 * leaves.cumsum())
    olds = np.split(model.trees, state.tree_starts[1:-1])
    for old, new in zip(olds, np.split(trees, starts[1:-1]), strict=True):
        if len(old) and old[1] > 0:
            new[len(new) // 2 :][: len(old) // 2] = old[len(old) // 2 :]
            resum(new)
    state.tree_starts[:] = starts
    return trees


def saved_arrays(model: TickModel) -> dict[str, NDArray[Any]]:
    """Views of all that the model knows between steps."""
    return as_arrays(model, _used_lengths)


def restored_model(fresh: TickModel, saved: Arrays) -> TickModel:
    """A copy of the model that `saved_arrays` gave, which had the same settings as `fresh`."""
    model = from_arrays(fresh, saved, _used_lengths, version_1_records.TICKS)
    if not can_hold(model.pairs, int(model.state.item_count - 2 * model.state.node_count)):
        raise mismatch("pairs")
    return model._replace(queues=fresh.queues[:, :1].copy(), rows=fresh.rows[:1].copy())


def _used_lengths(state: Record) -> dict[str, int | None]:
    return {
        "nodes": state.node_count,
        "items": state.item_count,
        "pairs": None,
        "trees": state.tree_starts[-1],
    }
