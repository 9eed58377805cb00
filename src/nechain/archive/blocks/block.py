"""A block: a run of steps that decodes independently, with its own model, labels and time grid."""

from collections.abc import Sequence
from dataclasses import astuple, replace
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
import numpy as np
from numpy.typing import NDArray

from nechain.archive.blocks import codecs, edge_data
from nechain.archive.blocks.codecs import Context, Model
from nechain.archive.blocks.edge_data import EdgeData
from nechain.archive.blocks.labels import in_label_order, label_order
from nechain.archive.blocks.pieces import Piece, PieceReader, PieceWriter, StepsToCode
from nechain.archive.coders.structs import Named, Part, pack_part, unpack_part
from nechain.archive.container import Whole, damaged
from nechain.archive.header import Header
from nechain.history.building.net_changes import LiveGraph
from nechain.history.content import Content, Stored
from nechain.history.edge_data import concatenated
from nechain.history.events import EventTable, inverse, joined
from nechain.history.history import History
from nechain.history.labels import LabelCoder
from nechain.history.times import TimeGrid, Times, is_dated
from nechain.models.adaptive.clock import TIME_TYPES
from nechain.models.adaptive.model import Adaptive


class Grid(Part, frozen=True):
    """A `TimeGrid`, and the stamp of the block's first step."""

    first: Whole
    time_type: Literal[0, 1, 2, 3, 4, 5, 6] = 0
    spacing: Annotated[int, msgspec.Meta(ge=1, le=2**63 - 1)] = 1
    phase: Whole = 0
    decimals: Annotated[int, msgspec.Meta(ge=0, le=15)] | None = None

    def __post_init__(self) -> None:
        if self.decimals is not None and TIME_TYPES[self.time_type] != "float64":
            raise ValueError("only floats have decimals")

    @property
    def grid(self) -> TimeGrid:
        """The map from stamps to times."""
        return TimeGrid(TIME_TYPES[self.time_type], self.decimals, self.spacing, self.phase)

    @property
    def opening(self) -> Times:
        """The time of the first step, as an array."""
        return self.grid.times(np.array([self.first]))


class BlockFields(Named, frozen=True):
    """A block's fields that are stored by name. `codec` is an id in `codecs.CODECS`."""

    codec: Annotated[int, msgspec.Meta(ge=1)] | None = None
    edge_data: EdgeData | None = None


class Block(Part, frozen=True):
    """The body of a block's record.

    restates: the first step only rebuilds the graph that the previous block left, like a key frame.
    rising: every contact goes from the lower label to the higher, so it is coded as undirected.
    """

    restates: bool
    model: bytes
    grid: Grid
    piece: Piece
    rising: bool = False
    named: BlockFields = BlockFields()


class Section(NamedTuple):
    """A run of a history's steps, as a history of its own that may open by restating the graph."""

    history: History
    restates: bool = False


def encode_block(section: Section, model: Model) -> bytes:
    """The body of a block's record."""
    history, data = section.history, None
    if history.edge_data is not None:
        history, data = edge_data.split_off(history)
    history = in_label_order(history)
    rising = isinstance(model, Adaptive) and _is_rising(history)
    history = replace(history, directed=False) if rising else history
    exact, net = history.table, history.net().table
    if exact is not net and all(
        map(np.array_equal, _arrays(exact.oriented(history.directed)), _arrays(net), strict=True)
    ):
        exact = net
    steps = StepsToCode(history.times, exact, net, history.labels)
    grid = codecs.grid_for(model, history.times)
    section = Section(history, section.restates)
    return start_block(section, steps, model, grid, rising=rising, data=data)[0]


def start_block(
    section: Section,
    steps: StepsToCode,
    model: Model,
    grid: TimeGrid,
    *,
    rising: bool = False,
    data: EdgeData | None = None,
) -> tuple[bytes, PieceWriter]:
    """A block's body, and the writer of any frames that follow it."""
    history = section.history
    description = codecs.describe(model, history, grid)
    context = Context(grid, history.directed, history.multigraph)
    codec_id, process = codecs.start_writing(description, context)
    writer = PieceWriter(process, grid, directed=history.directed, restates=section.restates)
    dtype, decimals, spacing, phase = astuple(grid)
    first = int(grid.stamps(steps.times[:1]).sum())
    stored = msgspec.convert([first, TIME_TYPES.index(dtype), spacing, phase, decimals], Grid)
    piece = writer.write(steps)
    block = Block(section.restates, description, stored, piece, rising, BlockFields(codec_id, data))
    return pack_part(block), writer


def open_block(header: Header, block: Block) -> tuple[Stored, PieceReader]:
    """A block's steps, and the reader of any frames that follow it."""
    grid, directed = block.grid.grid, header.directed and not block.rising
    context = Context(grid, directed, header.multigraph)
    process = codecs.start_reading(block.named.codec, block.model, context)
    reader = PieceReader(process, grid, directed=directed, restates=block.restates)
    content = reader.read(block.piece)
    if len(content.times) < block.restates or (content.times[:1] != block.grid.opening).any():
        raise damaged("a block does not begin where it says")
    if block.rising:
        order = label_order(content.labels)
        table = content.table.recoded(inverse(order).astype(np.int32)).oriented(False)
        table = table.recoded(order.astype(np.int32))
        content = replace(content, table=table, is_net=content.is_net and header.directed)
    return content, reader


def decode_block(header: Header, body: bytes, frames: Sequence[bytes] = ()) -> Section:
    """A block and the frames that follow it."""
    block = unpack_part(body, Block)
    first, reader = open_block(header, block)
    later = [in_use(reader.read(unpack_part(frame, Piece))) for frame in frames]
    content = joined_content([first, *later])
    history = header.history(content)
    if not content.is_net:
        _check_consistent(header, content)
    if (data := block.named.edge_data) is not None:
        history = edge_data.put_back(history, data)
        if data.renewal_count:
            _check_consistent(header, history.content)
    return Section(history, block.restates)


def in_use(content: Stored) -> Stored:
    """The content with only the labels that it uses, at a cost that follows its rows."""
    table = content.table
    used = np.unique(np.concatenate([table.source, table.target[table.target >= 0]]))
    source, target = (np.searchsorted(used, codes).astype(np.int32) for codes in table[2:])
    table = table._replace(source=source, target=np.where(table.target < 0, table.target, target))
    return replace(content, table=table, labels=content.labels.gather(used))


def joined_content(parts: Sequence[Stored]) -> Stored:
    """Consecutive steps with labels of their own, as one."""
    times = check_times([part.times for part in parts])
    if len(parts) == 1:
        return parts[0]
    coder = LabelCoder()
    codes = [coder.codes(part.labels) for part in parts]
    final, labels = coder.in_label_order()
    tables = [part.table.recoded(final[own]) for part, own in zip(parts, codes, strict=True)]
    data = concatenated([(part.edge_data, len(part.table.event)) for part in parts])
    return Stored(joined(tables), times, labels, edge_data=data)


def check_times(parts: Sequence[Times]) -> Times:
    """Decoded runs of times as one array. They must be finite and strictly increasing."""
    if len(set(map(is_dated, parts))) > 1:
        raise damaged("it mixes dates and numbers")
    times = np.concatenate(parts) if len(parts) > 1 else parts[0]
    if (
        not (times[1:] > times[:-1]).all()
        or not np.isfinite(times[[0, -1]] if len(times) else 0).all()
    ):
        raise damaged("its times do not rise")
    return times


def _is_rising(history: History) -> bool:
    """Whether sampled contacts are directed in name only, as when each pair is listed one way."""
    table = history.table
    is_one_way = history.directed and table.only_contacts() and (table.source <= table.target).all()
    return bool(is_one_way) and history.sampling_interval is not None


def _arrays(table: EventTable) -> list[NDArray[Any]]:
    return [table.offsets, table.event, table.source, table.target]


def _check_consistent(header: Header, content: Content) -> None:
    """Check that the events are possible. A codec guarantees that, but a residual does not."""
    if not content.table.only_contacts():
        graph = LiveGraph(directed=header.directed, multigraph=header.multigraph)
        if graph.feed(content.table).verdicts.any():
            raise damaged("its events contradict each other")
