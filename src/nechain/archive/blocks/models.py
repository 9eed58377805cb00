"""The model of a block: choosing it, describing it in full, and running it from its description."""

import msgspec

from nechain.archive.coders.structs import pack_description, unpack_description
from nechain.archive.container import damaged
from nechain.history.history import History
from nechain.history.time_grid import TimeGrid
from nechain.history.times import Times
from nechain.models.adaptive.counting.process import Counting, CountingProcess
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.definition import Definition, Timeline
from nechain.models.chain.files import ChainFile, from_file, to_file
from nechain.models.chain.process import ChainProcess
from nechain.models.chain.simulated import Simulated
from nechain.models.process import Process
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
