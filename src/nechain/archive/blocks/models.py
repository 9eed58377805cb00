"""The model of a block: choosing it, describing it in full, and running it from its description.

An Erdős-Rényi chain for a history that moves like one, such as a simulation read from a file.

It comes from counts alone. A full fit would find better laws, but not the same ones to the last
bit on every processor, and the archive's bytes must not depend on that.
"""

import msgspec
import numpy as np

from nechain.archive.coders.structs import pack_description, unpack_description
from nechain.archive.container import damaged
from nechain.history.events import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE
from nechain.history.history import History
from nechain.history.times import TimeGrid, Times
from nechain.models.adaptive.counting import Counting, CountingProcess
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.definition import Definition, Timeline
from nechain.models.chain.files import ChainFile, from_file, to_file
from nechain.models.chain.laws import Independent
from nechain.models.chain.process import ChainProcess
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.simulated import Simulated
from nechain.models.process import Process
from nechain.support.arrays import Floats, Ints
from nechain.support.errors import InputError, ModelError, TooLargeError

Chain = Definition | Timeline
Model = Adaptive | Counting | Chain


class Description(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """One model, with every setting."""

    adaptive: Adaptive | None = None
    counting: Counting | None = None
    chain: ChainFile | None = None


def own_chain(history: History) -> Chain | None:
    """The chain that made a history, if it is known and can be stored."""
    content = history.content
    if isinstance(content, Simulated) and not content.model.calls_python:
        return content.model
    return None


def remembers(chain: Chain) -> bool:
    """Whether a chain's steps depend on more than a restated graph can say."""
    return not all(phase.is_markov for phase in chain.timeline.phases)


def grid_for(model: Model, times: Times) -> TimeGrid:
    """The grid that a model was given, or else the coarsest that keeps a chain's phases right."""
    if isinstance(model, Adaptive):
        return model.grid or TimeGrid.of(times)
    return TimeGrid.of(times, coarsest=isinstance(model, Counting) or not model.timeline.changes)


def describe(model: Model, history: History, grid: TimeGrid) -> bytes:
    """The model as a block stores it, with what it infers from the history settled."""
    if isinstance(model, Adaptive):
        # The block holds the grid, in fewer bytes.
        settled = msgspec.structs.replace(model.settled(history, grid), grid=None)
        # A setting given as 1 is stored as 1.0, so that equal models take equal bytes.
        return pack_description(
            Description(msgspec.convert(msgspec.to_builtins(settled), Adaptive))
        )
    if isinstance(model, Counting):
        return pack_description(Description(counting=model))
    return pack_description(Description(chain=to_file(model)))


def unsettled(description: bytes) -> Model:
    """The model that a block used, less what it inferred from that block."""
    found = unpack_description(description, Description)
    if found.adaptive is None:
        return found.counting or from_file(found.chain or ChainFile())
    return msgspec.structs.replace(found.adaptive, stream=None, interval=None, day=None)


def start(description: bytes, grid: TimeGrid, *, directed: bool, multigraph: bool) -> Process:
    """A fresh process. The writer runs what it stored, so it cannot differ from the reader."""
    found = unpack_description(description, Description)
    if found.adaptive is not None:
        model = msgspec.structs.replace(found.adaptive, grid=grid)
        return model.process(directed=directed, multigraph=multigraph)
    if found.counting is not None:
        return CountingProcess(found.counting, directed=directed)
    chain = from_file(found.chain or ChainFile())
    if (chain.directed, chain.multigraph) != (directed, multigraph):
        shapes = _shape(chain.directed, chain.multigraph), _shape(directed, multigraph)
        raise ModelError(f"the chain is of {shapes[0]}, but the history is of {shapes[1]}")
    return ChainProcess(chain)


def resume(description: bytes, grid: TimeGrid, *, directed: bool, multigraph: bool) -> Process:
    """A fresh process from an archive's description."""
    try:
        return start(description, grid, directed=directed, multigraph=multigraph)
    except (InputError, ModelError, TooLargeError) as error:
        raise damaged(f"its model is impossible ({error})") from None


def _shape(directed: bool, multigraph: bool) -> str:
    return f"{'directed' if directed else 'undirected'} {'multi' * multigraph}graphs"


_LEAST_STEPS = 200
# Past this size, one pair of rates for all sizes costs less than a table.
_LARGEST_TABLE = 64
_PARTS = 10_000


def guessed_chain(history: History) -> Definition | None:
    """A chain, if each step after the first adds or removes one node, or changes nothing."""
    if history.directed or history.multigraph or len(history.times) < _LEAST_STEPS:
        return None
    table = history.net().table
    if table.event.max(initial=0) >= REMOVE_EDGE:
        return None
    steps = table.row_steps()
    added, removed, links = (
        np.bincount(steps[table.event == event], minlength=table.step_count)
        for event in (ADD_NODE, REMOVE_NODE, ADD_EDGE)
    )
    sizes = np.cumsum(added - removed)
    before, added, removed, links = sizes[:-1], added[1:], removed[1:], links[1:]
    if sizes.min() < 1 or sizes.max() < 2 or (added + removed).max() > 1 or links[added == 0].any():
        return None
    q = float(f"{(int(links.sum()) + 0.5) / (int(before[added > 0].sum()) + 1):.4g}")
    if q >= 1:
        return None
    return Definition(_schedule(before, added, removed, int(sizes.max())), Independent(q))


def _schedule(before: Ints, added: Ints, removed: Ints, largest: int) -> Schedule:
    if largest > _LARGEST_TABLE:
        pooled = np.zeros_like(before)
        add, remove = (float(_shares(pooled, moves, 1)[0]) for moves in (added, removed))
        return Schedule.of_size(largest, add, remove)
    adds, removes = (_shares(before - 1, moves, largest) for moves in (added, removed))
    adds[-1] = removes[0] = 0
    return Schedule(adds.tolist(), removes.tolist())


def _shares(groups: Ints, moves: Ints, count: int) -> Floats:
    """The share of each group's steps that made a move: short decimals that leave room for all."""
    made = np.bincount(groups[moves > 0], minlength=count)
    parts = (_PARTS - 3) * (2 * made + 1) // (2 * np.bincount(groups, minlength=count) + 3)
    shares: Floats = (parts + 1) / _PARTS
    return shares
