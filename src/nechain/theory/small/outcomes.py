"""Every move that a small graph can make, with its probability under the chain's own laws."""

from typing import Any, NamedTuple

import numpy as np

from nechain.models.chain.definition import Definition
from nechain.models.chain.moves import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE, SAME, Moves
from nechain.models.chain.scoring import candidate_bits
from nechain.support.arrays import Bytes, Floats, Ints
from nechain.support.errors import ModelError
from nechain.theory.small.codes import Shape

# By kind of move.
SIZE_CHANGES = np.array([0, 1, -1, 0, 0])
# Some moves of every graph: their kind, first and second, and by graph and move the next code.
type _Block = tuple[Any, Any, Any, Ints]


class Outcomes(NamedTuple):
    """By graph and move: same; each removal; each set of links; each edge's coming or going."""

    kinds: Bytes
    chances: Floats
    codes: Ints  # of the graph that follows


def check_listable(chain: Definition) -> None:
    """Refuse a chain whose states are not just simple graphs."""
    if not chain.is_markov:
        raise ModelError(
            "exact theory needs laws without memory, but this chain looks at ages or brings nodes "
            'back; its entropy rate can be had with method="simulation"'
        )
    if not has_simple_graphs(chain):
        raise ModelError(
            "exact theory lists graphs without loops or parallel edges; this chain's entropy rate "
            'can be had with method="simulation"'
        )


def has_simple_graphs(chain: Definition) -> bool:
    """Whether the chain never makes a loop or a parallel edge."""
    return not chain.multigraph and chain.new_edge.loops == 0


def outcomes(chain: Definition, shape: Shape, codes: Ints) -> Outcomes:
    """Build each graph in the engine, cost every move from it, and clear it away again."""
    size, nodes = shape.size, np.arange(shape.size)
    starts = np.array([Shape(node, shape.directed).bits for node in range(size + 1)])
    own_links = (codes[:, None] >> starts[:-1]) & ((1 << np.diff(starts)) - 1)
    trials: list[_Block] = [
        (SAME, 0, 0, codes[:, None]),
        (REMOVE_NODE, nodes, 0, shape.after_removal(codes)),
    ]
    if size != chain.n_max:
        joined = shape.after_addition(codes)
        trials.append((ADD_NODE, size, np.arange(joined.shape[1]), joined))
    if chain.has_edge_steps:
        kinds = np.where(shape.flags(codes), REMOVE_EDGE, ADD_EDGE)
        trials.append((kinds, *shape.ends(), shape.after_toggle(codes)))
    blocks: list[_Block] = [
        (ADD_NODE, nodes, own_links, own_links),
        *trials,
        (REMOVE_NODE, nodes, 0, own_links),
    ]
    kind, first, second, after = (
        np.hstack([np.broadcast_to(block[field], block[-1].shape) for block in blocks])
        for field in range(4)
    )
    made = np.ones(kind.shape, np.bool_)
    made[:, size:-size] = False
    moves = _as_moves(kind.ravel(), first.ravel(), second.ravel(), shape)
    bits = candidate_bits(chain, moves, made.ravel()).reshape(kind.shape)
    tried = np.s_[:, size:-size]
    return Outcomes(kind[tried].astype(np.uint8), np.exp2(-bits[tried]), after[tried])


def _as_moves(kind: Ints, first: Ints, second: Ints, shape: Shape) -> Moves:
    """`second` holds a new node's links as a mask, which is spelt out: sent, then received."""
    width, arrivals = shape.bits_per_pair, kind == ADD_NODE
    masks, others = second[arrivals], np.arange(shape.size, dtype=np.int32)
    bits = np.concatenate([width * others + side for side in range(width)])
    is_linked = (masks[:, None].astype(np.int32) >> bits & 1).astype(np.bool_)
    links = np.broadcast_to(np.r_[others, ~others][: len(bits)], is_linked.shape)[is_linked]
    second = np.where(arrivals, np.bitwise_count(second), second)
    return Moves(kind.astype(np.uint8), first.astype(np.int32), second.astype(np.int32), links)
