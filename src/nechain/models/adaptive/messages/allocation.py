"""Allocating, growing, saving and restoring the model's arrays. Kernels cannot allocate."""

from typing import Any

import msgspec
import numpy as np
from numpy.typing import NDArray

from nechain.engine.simd import WIDTH
from nechain.engine.sum_tree import resum, widened
from nechain.models.adaptive.messages import candidates, pool, recipient_sets
from nechain.models.adaptive.messages.settings import Effort, MessageSettings
from nechain.models.adaptive.messages.state import (
    CHOICE_INPUTS,
    MOST_ROWS,
    NODE,
    NONE,
    PAIR,
    PAIR_INPUTS,
    STATE,
    MessageModel,
)
from nechain.models.adaptive.messages.traces import INITIAL, TRACE_FEATURES, trace_rule
from nechain.models.adaptive.parts import version_1_records
from nechain.models.adaptive.parts.aligned_records import aligned_records, grown_records
from nechain.models.adaptive.parts.network import Architecture, build_networks
from nechain.models.adaptive.parts.numbers import NUMBER_HEADS
from nechain.models.adaptive.parts.pairs import can_hold, empty_pairs, with_room_for
from nechain.models.adaptive.parts.saving import Arrays, as_arrays, from_arrays, mismatch
from nechain.support.arrays import Record, grown
from nechain.support.errors import ModelError

_SECONDS_A_DAY = 86_400
_POOL_WEIGHTS = {"sessions": 1.5, "count": 1.5, "lately": 1.0, "age": -1.0}
_MOST_STAMPS_A_DAY = 1 << 56


def new_model(settings: MessageSettings, effort: Effort, directed: bool, day: int) -> MessageModel:
    """A model that has seen nothing. A day is `day` stamps, or 0 if unknown."""
    if not 0 <= day <= _MOST_STAMPS_A_DAY:
        raise ModelError(f"a day must be from 0 to 2**56 stamps long, not {day}")
    state = aligned_records(1, STATE)[0]
    state.node_rule[:] = trace_rule(settings.node_features)
    state.pair_rule[:] = trace_rule(settings.pair_features)
    state.recent_listed[:] = effort.sources, effort.targets
    state.partners_listed, state.directed = effort.partners, directed
    state.sets_consulted, state.patience = settings.baskets, settings.patience
    state.negative_samples, state.week = effort.decoys, 7 * day
    state.seconds_per_stamp = _SECONDS_A_DAY / day if day else 1
    state.step_sources, state.renewals = 1, effort.renewals
    state.growth, state.regulars = effort.growth, effort.regulars
    state.most_recent, state.pair_count, state.log_used = NONE, 1, recipient_sets.FIRST_SET
    nodes, pairs = aligned_records(WIDTH, NODE), aligned_records(WIDTH, PAIR)
    nodes[0].traces[:] = state.node_rule[INITIAL : INITIAL + WIDTH]
    pairs[0].traces[:] = state.pair_rule[INITIAL : INITIAL + WIDTH]
    networks, cells = build_networks(_architectures(settings, effort))
    pools, log = np.zeros((2, 2 * WIDTH)), np.zeros(WIDTH, np.int32)
    return MessageModel(state, networks, cells, nodes, pairs, empty_pairs(), pools, log)


def _architectures(settings: MessageSettings, effort: Effort) -> list[Architecture]:
    """The networks, in the order of their numbers. Initial weights favour active nodes."""
    context = settings.context * WIDTH
    sent = _inputs_of(settings.node_features, {"sessions": 1.0})
    received = {index + TRACE_FEATURES: weight for index, weight in sent.items()}
    paired = _inputs_of(settings.pair_features, {"count": 1.0, "age": -1.0})
    paired = {
        PAIR_INPUTS + side + index: weight
        for index, weight in paired.items()
        for side in (0, TRACE_FEATURES)
    }
    number = Architecture(settings.numbers, context, heads=NUMBER_HEADS)
    choice = Architecture(effort.choices, context, CHOICE_INPUTS, MOST_ROWS)
    member = Architecture(
        settings.members, 0, candidates.MEMBER_INPUTS, 1, direct=candidates.FIRST_WEIGHTS
    )
    escape = Architecture(settings.pool, 0, pool.POOL_INPUTS, WIDTH)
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


def limit_learning(model: MessageModel, start: int, learn_until: int | None) -> None:
    """Let the networks learn from the steps up to a stamp only. The clocks are now at `start`."""
    if learn_until is not None:
        model.state.stops_learning = True
        model.state.stamps_to_learn = min(max(learn_until - start, -1), 2**63 - 1)
        model.networks["frozen"] = learn_until < start


def with_room(model: MessageModel, choices: int, likely_pairs: int = 0) -> MessageModel:
    """The model, able to take so many more nodes, pairs and members of recipient sets.

    Room for `likely_pairs` saves copying later, and takes no memory until it is used.
    """
    state = model.state
    # The record after the last node's stands for a node not yet seen.
    nodes, pairs = int(state.node_count) + choices + 1, int(state.pair_count) + choices
    return model._replace(
        nodes=grown_records(model.nodes, nodes, NODE, int(state.node_count) + 1),
        pairs=grown_records(model.pairs, max(pairs, likely_pairs), PAIR, int(state.pair_count)),
        pair_table=with_room_for(model.pair_table, pairs),
        pools=widened(model.pools, nodes),
        log=grown(
            model.log,
            min(int(state.log_used) + recipient_sets.LONGEST_ENTRY, recipient_sets.LOG_LENGTH),
        ),
    )


def saved_arrays(model: MessageModel) -> dict[str, NDArray[Any]]:
    """Views of all that the model knows. Of the sum trees, only the leaves are needed."""
    capacity = model.pools.shape[1] // 2
    leaves = model.pools[:, capacity : capacity + model.state.node_count]
    return as_arrays(model, _used_lengths) | {"pools": leaves}


def restored_model(fresh: MessageModel, saved: Arrays) -> MessageModel:
    """A copy of the model that `saved_arrays` gave, which had the same settings as `fresh`."""
    model = from_arrays(fresh, saved, _used_lengths, version_1_records.MESSAGES)
    nodes = int(model.state.node_count)
    if not can_hold(model.pair_table, int(model.state.pair_count)):
        raise mismatch("pair_table")
    if "pools" not in saved or saved["pools"].shape != (2, nodes):
        raise mismatch("pools")
    capacity = 1 << (nodes + 1).bit_length()
    pools = np.zeros((2, 2 * capacity))
    pools[:, capacity : capacity + nodes] = saved["pools"]
    resum(pools)
    return model._replace(pools=pools)


def _used_lengths(state: Record) -> dict[str, int | None]:
    return {
        "nodes": state.node_count + 1,
        "pairs": state.pair_count,
        "pair_table": None,
        "log": state.log_used,
    }
