"""The codecs that turn a block's steps into bytes, and the stored description of their settings.

A codec is a model whose every probability is fixed for ever, since old archives need it to decode.
To change one, add its next version to `CODECS` under a new id, and leave the old entry as it is.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import msgspec

from nechain.archive.coders.structs import Named, decoding, pack_description, unpack_description
from nechain.archive.container import damaged, newer
from nechain.history.history import History
from nechain.history.times import TimeGrid, Times
from nechain.models.adaptive.counting import Counting, CountingProcess
from nechain.models.adaptive.model import Adaptive
from nechain.models.adaptive.version_1 import decode_adaptive, decode_counting
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.files import ChainFile, from_file, to_file
from nechain.models.chain.process import ChainProcess
from nechain.models.process import Process
from nechain.support.errors import InputError, ModelError, NewerVersionError, TooLargeError

Chain = ChainDefinition | PhasedDefinition
Model = Adaptive | Counting | Chain


class Context(NamedTuple):
    """What a codec is told of the history, besides its own settings."""

    grid: TimeGrid
    directed: bool
    multigraph: bool


class Codec(NamedTuple):
    """One version of one way to code steps. `start` makes a fresh run of it."""

    name: str
    version: int
    start: Callable[[Any, Context], Process]


class _Description(Named, frozen=True):
    """One model's settings. They stay plain values until any that are omitted are filled in."""

    adaptive: dict[str, Any] | None = None
    counting: dict[str, Any] | None = None
    chain: ChainFile | None = None


def _start_adaptive(model: Adaptive, context: Context) -> Process:
    model = msgspec.structs.replace(model, grid=context.grid)
    return model.process(directed=context.directed, multigraph=context.multigraph)


def _start_counting(model: Counting, context: Context) -> Process:
    return CountingProcess(model, directed=context.directed)


def _start_chain(chain: Chain, context: Context) -> Process:
    expected, found = _graph_type(chain), _graph_type(context)
    if expected != found:
        raise ModelError(f"the chain is of {expected}, but the history is of {found}")
    return ChainProcess(chain)


# By the id that a block stores. An id is never reused.
CODECS = {
    1: Codec("messages", 1, _start_adaptive),
    2: Codec("ticks", 1, _start_adaptive),
    3: Codec("counting", 1, _start_counting),
    4: Codec("chain", 1, _start_chain),
}


def grid_for(model: Model, times: Times) -> TimeGrid:
    """The grid that a model was given, or else the coarsest that keeps a chain's phases right."""
    if isinstance(model, Adaptive):
        return model.grid or TimeGrid.of(times)
    return TimeGrid.of(times, coarsest=isinstance(model, Counting) or not model.timeline.changes)


def describe(model: Model, history: History, grid: TimeGrid) -> bytes:
    """The model as a block stores it, including the settings that it infers from the history."""
    if isinstance(model, Adaptive):
        # The block holds the grid, in fewer bytes.
        settled = msgspec.structs.replace(model.settled(history, grid), grid=None)
        # A setting given as 1 is stored as 1.0, so that equal models take equal bytes.
        typed = msgspec.convert(msgspec.to_builtins(settled), Adaptive)
        return pack_description(_Description(adaptive=msgspec.to_builtins(typed)))
    if isinstance(model, Counting):
        return pack_description(_Description(counting=msgspec.to_builtins(model)))
    return pack_description(_Description(chain=to_file(model)))


def reusable_model(description: bytes) -> Model:
    """The model that a block used, less the settings that it inferred from that block."""
    model = _described(description)
    if isinstance(model, Adaptive):
        return msgspec.structs.replace(model, stream=None, interval=None, day=None)
    return model


def start_writing(description: bytes, context: Context) -> tuple[int, Process]:
    """The id of the latest codec for a model, and a fresh run of it.

    The writer runs the description that it stores, so it cannot differ from the reader.
    """
    model = _described(description)
    ids = _ids_by_version(model)
    codec_id = ids[max(ids)]
    return codec_id, CODECS[codec_id].start(model, context)


def start_reading(codec_id: int | None, description: bytes, context: Context) -> Process:
    """A fresh run of a block's codec. A block without an id used version 1 of its model's codec."""
    if codec_id is not None and codec_id not in CODECS:
        raise newer(f"codec {codec_id}")
    try:
        model = _described(description)
        ids = _ids_by_version(model)
        if codec_id not in (None, *ids.values()):
            raise ModelError("it belongs to another codec")
        return CODECS[codec_id or ids[1]].start(model, context)
    except NewerVersionError:
        raise
    except (InputError, ModelError, TooLargeError) as error:
        raise damaged(f"its model is impossible ({error})") from None


def _described(description: bytes) -> Model:
    found = unpack_description(description, _Description)
    with decoding("a model"):
        if found.adaptive is not None:
            return decode_adaptive(found.adaptive)
        if found.counting is not None:
            return decode_counting(found.counting)
    return from_file(found.chain or ChainFile())


def _ids_by_version(model: Model) -> dict[int, int]:
    if isinstance(model, Adaptive):
        name = "messages" if model.stream == "messages" else "ticks"
    else:
        name = "counting" if isinstance(model, Counting) else "chain"
    return {codec.version: codec_id for codec_id, codec in CODECS.items() if codec.name == name}


def _graph_type(of: Chain | Context) -> str:
    return f"{'directed' if of.directed else 'undirected'} {'multi' * of.multigraph}graphs"
