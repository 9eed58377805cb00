"""Coding segments as records. A segment is one or more blocks, with their rows of the table."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

import numpy as np

from nechain.archive.blocks.block import Section, decode_block, encode_block
from nechain.archive.blocks.codecs import Chain, Model
from nechain.archive.blocks.edge_data import without_edge_data
from nechain.archive.blocks.sections import cut
from nechain.archive.container import Record, Tag
from nechain.archive.decoding import in_flight
from nechain.archive.header import Header, TableHeader
from nechain.archive.model_choice import best_on_sample, default_model, own_chain
from nechain.archive.tables.pages import encode_table
from nechain.archive.tables.rows import TableRows
from nechain.formats.options import ReadOptions
from nechain.models.adaptive.model import Adaptive
from nechain.support import progress
from nechain.support.errors import ArchiveError, InputError, ModelError, NechainError
from nechain.support.parallel import run_each

BLOCK_EVENTS = 1_000_000
# A chain codes this many in a fraction of a second, less than cutting them would take.
_CHAIN_BLOCK_EVENTS = 4_000_000


@dataclass(frozen=True)
class CompressionSettings:
    """How to compress."""

    model: Model | None = None
    fast: bool = False
    topology_only: bool = False
    verify: bool = True
    block_events: int | None = None
    executor: Executor | None = None

    @classmethod
    def split(cls, options: dict[str, Any]) -> tuple[CompressionSettings, dict[str, Any]]:
        """The settings among some keywords, and the other keywords."""
        own = {name: options[name] for name in options.keys() & cls.__dataclass_fields__.keys()}
        return cls(**own), {name: value for name, value in options.items() if name not in own}

    def reading(self, options: ReadOptions) -> ReadOptions:
        """The options with which to read a source that is to be stored."""
        return replace(options, topology_only=self.topology_only)

    def __post_init__(self) -> None:
        if not isinstance(self.model, Model | None):
            raise ModelError(f"a model is an Adaptive or a chain, not {type(self.model).__name__}")
        if self.fast and self.model is not None:
            raise InputError("--fast picks a model, so give either that or --model")
        if self.block_events is not None and self.block_events < 1:
            raise InputError(f"a block holds at least one event, not {self.block_events}")


class Segment(NamedTuple):
    """A section of a history, and its rows unless only the topology is kept."""

    section: Section
    rows: TableRows | None = None
    # The model to try first, unless the settings name one.
    model: Model | None = None


class _Job(NamedTuple):
    """The making of one record, which any executor can run."""

    tag: Tag
    make: Callable[[], bytes]
    events: int = 0


def encode_segments(
    header: Header,
    segments: Iterable[Segment],
    settings: CompressionSettings,
    events: int | None = None,
) -> Iterator[Record]:
    """The records of some segments, made in parallel. `events` is their total, if known."""
    # No loop variable holds on to a segment while the next is read.
    jobs = chain.from_iterable(map(partial(_jobs, header, settings), segments))
    made = run_each(_run, jobs, settings.executor, ahead=in_flight(settings.executor))
    with progress.task("Compressing", events) as advance:
        for record, done in made:
            advance(done)
            yield record


def _jobs(header: Header, settings: CompressionSettings, segment: Segment) -> Iterator[_Job]:
    # The header has the node attributes.
    section = segment.section._replace(history=segment.section.history.without_node_attributes())
    rows = segment.rows
    model = _first_choice(segment, settings)
    fallback = None if settings.model else default_model(section.history, fast=settings.fast)
    table_job = partial(_table_job, header.table, settings.verify)
    times = None if rows is None or section.history.kind == "spells" else rows.rising_times()
    if rows is not None and times is None:
        yield table_job(section, rows)
    first = 0
    for part in cut(section, settings.block_events or _block_events(model, section)):
        if rows is not None and times is not None:
            is_last = part.history.end == section.history.end
            stop = int(np.searchsorted(times, part.history.end, "right"))
            yield table_job(part, rows.between(first, None if is_last else stop))
            first = stop
        make = partial(_block, header, part, model, fallback, settings.verify)
        yield _Job(Tag.BLOCK, make, part.history.events)


def _first_choice(segment: Segment, settings: CompressionSettings) -> Model | None:
    """The model that was asked for, or that made the history, or that coded the block before."""
    if settings.model is not None:
        return settings.model
    inherited = None if settings.fast and isinstance(segment.model, Adaptive) else segment.model
    return own_chain(segment.section.history) or inherited


def _block_events(model: Model | None, section: Section) -> int:
    if not isinstance(model, Chain):
        return BLOCK_EVENTS
    # A restated graph is all that the next block knows, which is enough only for a Markov chain.
    is_markov = all(phase.is_markov for phase in model.timeline.phases)
    return _CHAIN_BLOCK_EVENTS if is_markov else section.history.events + 1


def _table_job(header: TableHeader | None, verify: bool, section: Section, rows: TableRows) -> _Job:
    assert header is not None
    return _Job(Tag.TABLE, partial(encode_table, section, rows, header, verify=verify))


def _run(job: _Job) -> tuple[Record, int]:
    try:
        return Record(job.tag, job.make()), job.events
    except ArchiveError as error:
        raise NechainError(
            f"what was compressed does not decode, so it was not kept; this is a fault in nechain "
            f"({error})"
        ) from error


def _block(
    header: Header, section: Section, model: Model | None, fallback: Model | None, verify: bool
) -> bytes:
    try:
        if model is None and fallback is not None:
            model = best_on_sample(without_edge_data(section.history), fallback)
        assert model is not None
        body = encode_block(section, model)
    except ModelError:
        if fallback is None:
            raise
        body = encode_block(section, fallback)
    if verify:
        # The block's digest was taken from the input, and decoding checks it.
        decoded = decode_block(header, body).history
        if section.history.edge_data is not None and decoded != section.history:
            raise ArchiveError("weights or types come back changed")
    return body
