"""Model files: a chain as plain data, for TOML and for an archive's header."""

import os
import tomllib
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from nechain.models.chain.definition import Definition, Timeline
from nechain.models.chain.laws import (
    Attachment,
    Choice,
    EdgeRemoval,
    Independent,
    NewEdge,
    Uniform,
)
from nechain.models.chain.schedule import LARGEST_SIZE, STEP_NAMES, Schedule
from nechain.support.atomic import atomic_write
from nechain.support.errors import ModelError, NechainError, NewerVersionError, TooLargeError

FORMAT_VERSION = 1
_LARGEST_FILE = 256 << 20
_MOST_PHASES = 1024
_SAME_NAMED = (
    "removal",
    "incoming",
    "new_edge",
    "edge_removal",
    "returning",
    "directed",
    "multigraph",
)


class ChainFile(msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True):
    """One chain, or with `phases` several. The keys are the arguments of Schedule and Chain."""

    format: int | None = None
    add: tuple[float, ...] = ()
    remove: tuple[float, ...] | float = 0.0
    same: tuple[float, ...] | float | None = None
    add_edge: tuple[float, ...] | float = 0.0
    remove_edge: tuple[float, ...] | float = 0.0
    sizes: tuple[int, ...] | None = None
    unbounded: bool = False
    may_empty: bool = False
    # Short for an attachment that is independent.
    q: float | None = None
    attachment: Attachment | None = None
    incoming: Attachment | None = None
    removal: Choice = Uniform()
    new_edge: NewEdge = NewEdge()
    edge_removal: EdgeRemoval = Uniform()
    returning: float = 0.0
    directed: bool = False
    multigraph: bool = False
    rate: tuple[float, ...] | float | None = None
    phases: tuple[ChainFile, ...] = ()
    changes: tuple[float, ...] = ()
    period: float | None = None


def to_file(model: Definition | Timeline) -> ChainFile:
    """A chain as plain data."""
    if isinstance(model, Timeline):
        phases = tuple(map(to_file, model.phases))
        return ChainFile(phases=phases, changes=model.changes, period=model.period)
    schedule, attachment = model.schedule, model.attachment
    if model.calls_python or not isinstance(schedule, Schedule):
        raise ModelError(
            "a chain with a function of the whole graph cannot be stored, as no file holds code"
        )
    given: dict[str, Any] = {name: getattr(model, name) for name in (*_SAME_NAMED, "rate")}
    given |= (
        {"q": attachment.q} if isinstance(attachment, Independent) else {"attachment": attachment}
    )
    given |= {"unbounded": schedule.unbounded, "may_empty": schedule.may_empty}
    for name, column in zip(STEP_NAMES[1:], schedule.entries.T[1:], strict=True):
        is_constant = name != "add" and (column == column[0]).all()
        given[name] = float(column[0]) if is_constant else tuple(column.tolist())
    if len(schedule.sizes) < schedule.sizes[-1]:
        given["sizes"] = tuple(schedule.sizes.tolist())
    blank = ChainFile()
    return ChainFile(**{key: value for key, value in given.items() if value != getattr(blank, key)})


def from_file(file: ChainFile) -> Definition | Timeline:
    """The chain that some plain data describes, checked."""
    if file.phases:
        shared = ChainFile(
            file.format, phases=file.phases, changes=file.changes, period=file.period
        )
        if file != shared or any(phase.phases for phase in file.phases):
            raise ModelError("with phases, each law belongs inside a phase, and phases do not nest")
        sizes = sum(max(phase.sizes or (0,)) for phase in file.phases)
        if len(file.phases) > _MOST_PHASES or sizes > LARGEST_SIZE:
            raise TooLargeError(
                f"a chain has at most {_MOST_PHASES} phases, with {LARGEST_SIZE:,} sizes in all"
            )
        return Timeline(tuple(map(_definition, file.phases)), file.changes, file.period)
    return _definition(file)


def _definition(file: ChainFile) -> Definition:
    if not file.add:
        raise ModelError("the model needs add, a list with a probability for each size")
    if file.changes or file.period is not None:
        raise ModelError("changes and period need phases")
    if (file.q is None) == (file.attachment is None):
        raise ModelError("the model needs either q or an [attachment] table")
    options = ("same", "add_edge", "remove_edge", "sizes", "unbounded", "may_empty")
    schedule = Schedule(file.add, file.remove, **{name: getattr(file, name) for name in options})
    rest = {name: getattr(file, name) for name in (*_SAME_NAMED, "rate")}
    return Definition(schedule, file.attachment or Independent(file.q or 0.0), **rest)


def to_toml(model: Definition | Timeline) -> str:
    """The text of a model file."""
    return tomli_w.dumps({"format": FORMAT_VERSION} | msgspec.to_builtins(to_file(model)))


def save(model: Definition | Timeline, path: str | os.PathLike[str]) -> None:
    """Write a model file."""
    text = to_toml(model)
    with atomic_write(path) as stream:
        stream.write(text.encode())


def load(path: str | os.PathLike[str]) -> Definition | Timeline:
    """Read a model file. One without `format` is taken to be version 1."""
    try:
        if Path(path).stat().st_size > _LARGEST_FILE:
            raise TooLargeError(f"a model file holds at most {_LARGEST_FILE >> 20} MB")
        content = tomllib.loads(Path(path).read_text("utf-8-sig"))
        version = content.get("format", FORMAT_VERSION)
        if isinstance(version, int) and version > FORMAT_VERSION:
            raise NewerVersionError(f"it has format {version}, which needs a newer nechain")
        return from_file(msgspec.convert(content, ChainFile))
    except NechainError as error:
        raise type(error)(f"{path}: {error}") from None
    except msgspec.ValidationError as error:
        raise ModelError(f"{path}: {str(error).replace('`$.', '`')}") from None
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path}: not a TOML model file in UTF-8: {error}") from None
