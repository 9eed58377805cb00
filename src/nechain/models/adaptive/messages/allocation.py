"""Making the model's memory, and growing it. Kernels cannot allocate."""

from collections.abc import Mapping
from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nechain.engine.simd import WIDTH, aligned_zeros
from nechain.engine.sum_tree import resum, widened
from nechain.models.adaptive.messages import candidates, pool, recipient_sets
from nechain.models.adaptive.messages import state as layout
from nechain.models.adaptive.messages.settings import Effort, MessageSettings
from nechain.models.adaptive.messages.state import NODE, NONE, PAIR, STATE, Memory
from nechain.models.adaptive.messages.traces import INITIAL, TRACE_FEATURES, trace_rule
from nechain.models.adaptive.parts.network import Shape, build_networks
from nechain.models.adaptive.parts.numbers import NUMBER_HEADS
from nechain.models.adaptive.parts.pairs import empty_pairs, with_room_for
from nechain.models.adaptive.parts.storage import (
    aligned_records,
    grown_records,
    records_from,
)
from nechain.support.arrays import grown
from nechain.support.errors import ModelError

_SECONDS_A_DAY = 86_400
_POOL_WEIGHTS = {"sessions": 1.5, "count": 1.5, "lately": 1.0, "age": -1.0}
_MOST_STAMPS_A_DAY = 1 << 56


def new_memory(settings: MessageSettings, effort: Effort, directed: bool, day: int) -> Memory:
    """The memory of a model that has seen nothing. A day is `day` stamps, or 0 if unknown."""
    if not 0 <= day <= _MOST_STAMPS_A_DAY:
        raise ModelError(f"a day must be from 0 to 2**56 stamps long, not {day}")
    state = aligned_records(1, STATE)[0]
    state.node_rule[:] = trace_rule(settings.node_features)
    state.pair_rule[:] = trace_rule(settings.pair_features)
    state.recent_listed[:] = effort.sources, effort.targets
    state.partners_listed, state.directed = effort.partners, directed
    state.baskets, state.patience = settings.baskets, settings.patience
    state.decoys, state.week = effort.decoys, 7 * day
    state.seconds_per_stamp = _SECONDS_A_DAY / day if day else 1
    state.step_sources, state.renewals = 1, effort.renewals
    state.growth, state.regulars = effort.growth, effort.regulars
    state.most_recent, state.pair_count, state.log_used = NONE, 1, recipient_sets.FIRST_BASKET
    nodes, pairs = aligned_records(WIDTH, NODE), aligned_records(WIDTH, PAIR)
    nodes[0].lanes[:] = state.node_rule[INITIAL : INITIAL + WIDTH]
    pairs[0].lanes[:] = state.pair_rule[INITIAL : INITIAL + WIDTH]
    networks, cells = build_networks(_shapes(settings, effort))
    pools, log = np.zeros((2, 2 * WIDTH)), np.zeros(WIDTH, np.int32)
    return Memory(state, networks, cells, nodes, pairs, empty_pairs(), pools, log)


def _shapes(settings: MessageSettings, effort: Effort) -> list[Shape]:
    """The networks, in the order of their numbers. Each starts by favouring the active."""
    context = settings.context * WIDTH
    sent = _inputs_of(settings.node_features, {"sessions": 1.0})
    received = {index + TRACE_FEATURES: weight for index, weight in sent.items()}
    paired = _inputs_of(settings.pair_features, {"count": 1.0, "age": -1.0})
    paired = {
        layout.PAIR_INPUTS + side + index: weight
        for index, weight in paired.items()
        for side in (0, TRACE_FEATURES)
    }
    number = Shape(settings.numbers, context, heads=NUMBER_HEADS)
    choice = Shape(effort.choices, context, layout.CHOICE_INPUTS, layout.MOST_ROWS)
    member = Shape(
        settings.members, 0, candidates.MEMBER_INPUTS, 1, direct=candidates.FIRST_WEIGHTS
    )
    escape = Shape(settings.pool, 0, pool.POOL_INPUTS, WIDTH)
    degrees = _inputs_of(settings.node_features, _POOL_WEIGHTS)
    return [
        number,
        number._replace(
            learning=msgspec.structs.replace(settings.numbers, hidden=WIDTH if context else 0),
            context_inputs=candidates.COPIES_INPUTS if context else 0,
        ),
        number,
        number,
        choice._replace(direct=sent),
        choice._replace(direct=received | paired),
        member,
        member,
        escape._replace(direct=degrees),
        escape._replace(direct={index + TRACE_FEATURES: value for index, value in degrees.items()}),
        member,
    ]


def _inputs_of(features: tuple[str, ...], weights: dict[str, float]) -> dict[int, float]:
    return {index: weights[name] for index, name in enumerate(features) if name in weights}


def limit_learning(memory: Memory, start: int, learn_until: int | None) -> None:
    """Let the networks learn from the steps up to a stamp only. The clocks are now at `start`."""
    if learn_until is not None:
        memory.state.stops_learning = True
        memory.state.stamps_to_learn = min(max(learn_until - start, -1), 2**63 - 1)
        memory.networks["frozen"] = learn_until < start


def with_room(memory: Memory, picks: int, likely_pairs: int = 0) -> Memory:
    """The memory, able to take so many more nodes, pairs and members of baskets.

    Room for `likely_pairs` saves copying later, and takes no memory until it is used.
    """
    state = memory.state
    # The record after the last node's stands for a node not yet seen.
    nodes, pairs = int(state.node_count) + picks + 1, int(state.pair_count) + picks
    return memory._replace(
        nodes=grown_records(memory.nodes, nodes, NODE, int(state.node_count) + 1),
        pairs=grown_records(memory.pairs, max(pairs, likely_pairs), PAIR, int(state.pair_count)),
        pair_table=with_room_for(memory.pair_table, pairs),
        pools=widened(memory.pools, nodes),
        log=grown(
            memory.log,
            min(int(state.log_used) + recipient_sets.LONGEST_ENTRY, recipient_sets.LOG_LENGTH),
        ),
    )


def as_arrays(memory: Memory) -> dict[str, NDArray[Any]]:
    """A copy of the memory, as named arrays of plain numbers."""
    state, capacity = memory.state, memory.pools.shape[1] // 2
    return {
        "state": np.frombuffer(state.tobytes(), np.uint8),
        "networks": memory.networks.view(np.uint8).copy(),
        "cells": memory.cells.copy(),
        "nodes": memory.nodes[: state.node_count + 1].view(np.uint8).copy(),
        "pairs": memory.pairs[: state.pair_count].view(np.uint8).copy(),
        "pair_table": memory.pair_table.copy(),
        "pools": memory.pools[:, capacity : capacity + state.node_count].copy(),
        "log": memory.log[: state.log_used].copy(),
    }


def from_arrays(like: Memory, arrays: Mapping[str, NDArray[Any]]) -> Memory:
    """The memory that `as_arrays` gave, for a model with the same settings as `like`."""
    if not _fits(like, arrays):
        raise ModelError("the saved state is incomplete, or that of a model with other settings")
    cells = aligned_zeros(len(like.cells))
    cells[:] = arrays["cells"]
    state = records_from(arrays["state"], STATE)[0]
    capacity = 1 << int(state.node_count + 1).bit_length()
    pools = np.zeros((2, 2 * capacity))
    pools[:, capacity : capacity + state.node_count] = arrays["pools"]
    # Room to grow takes no memory, and saves copying everything again.
    resum(pools)
    return Memory(
        state,
        arrays["networks"].copy().view(like.networks.dtype),
        cells,
        records_from(arrays["nodes"], NODE, 2 * capacity),
        records_from(arrays["pairs"], PAIR, 2 * int(state.pair_count)),
        arrays["pair_table"].copy(),
        pools,
        arrays["log"].copy(),
    )


def _fits(like: Memory, arrays: Mapping[str, NDArray[Any]]) -> bool:
    """Whether the arrays have the lengths that their own counts call for."""
    sizes = {"state": STATE.itemsize, "networks": like.networks.nbytes, "cells": len(like.cells)}
    if set(Memory._fields) - set(arrays) or any(len(arrays[name]) != sizes[name] for name in sizes):
        return False
    state = records_from(arrays["state"], STATE)[0]
    return bool(
        arrays["nodes"].shape == ((state.node_count + 1) * NODE.itemsize,)
        and arrays["pairs"].shape == (state.pair_count * PAIR.itemsize,)
        and arrays["pools"].shape == (2, state.node_count)
        and arrays["log"].shape == (state.log_used,)
        and len(arrays["pair_table"]) >= 4 * state.pair_count
    )
