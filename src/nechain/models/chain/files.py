"""Model files: a chain as plain data, for TOML and for an archive's blocks.

What an omitted key means is part of the format. It is fixed here, by the defaults of `ChainFile`
and by `_LAW_DEFAULTS`, whatever the defaults of the public classes become.

Version 2 adds `edge_exponent`, `edge_scale` and the `tail` of counts. A chain that uses none of
them is written as version 1.
"""

import os
import tomllib
from pathlib import Path
from typing import Any

import msgspec
import tomli_w

from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.laws import Attachment, Choice, Counts, EdgeRemoval, Independent, NewEdge
from nechain.models.chain.schedule import LARGEST_SIZE, STEP_NAMES, Schedule
from nechain.support.atomic import atomic_write
from nechain.support.errors import ModelError, NechainError, TooLargeError
from nechain.support.versions import check_version

type _LawData = dict[str, Any]

FORMAT_VERSION = 2
_LARGEST_FILE = 256 << 20
_MOST_PHASES = 1024
_CHAIN_KEYS = ("returning", "directed", "multigraph", "rate")
_SCHEDULE_KEYS = ("unbounded", "may_empty", "edge_exponent", "edge_scale")
_UNIFORM = {"law": "uniform"}
# By a law's tag, or "" for the chain itself: what each omitted key means. Never change an entry.
_LAW_DEFAULTS: dict[str, _LawData] = {
    "": {
        "incoming": None,
        "removal": _UNIFORM,
        "new_edge": {"law": "new_edge"},
        "edge_removal": _UNIFORM,
    },
    "preferential": {"exponent": 1.0, "offset": 1.0, "degree": "total"},
    "by_degree": {"degree": "total"},
    "negative_binomial": {"shape": 1.0},
    "counts": {"tail": 0.0},
    "attach": {"to": _UNIFORM},
    "new_edge": {"source": _UNIFORM, "target": _UNIFORM, "loops": 0.0},
}


class _Laws(msgspec.Struct, frozen=True):
    attachment: Attachment
    incoming: Attachment | None
    removal: Choice
    new_edge: NewEdge
    edge_removal: EdgeRemoval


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
    edge_exponent: float = 0.0
    edge_scale: float = 1.0
    # Short for an attachment that is independent.
    q: float | None = None
    attachment: _LawData | None = None
    incoming: _LawData | None = None
    removal: _LawData | None = None
    new_edge: _LawData | None = None
    edge_removal: _LawData | None = None
    returning: float = 0.0
    directed: bool = False
    multigraph: bool = False
    rate: tuple[float, ...] | float | None = None
    phases: tuple[ChainFile, ...] = ()
    changes: tuple[float, ...] = ()
    period: float | None = None


def to_file(model: ChainDefinition | PhasedDefinition) -> ChainFile:
    """A chain as plain data."""
    if isinstance(model, PhasedDefinition):
        phases = tuple(map(to_file, model.phases))
        version = max(phase.format or 0 for phase in phases) or None
        phases = tuple(msgspec.structs.replace(phase, format=None) for phase in phases)
        return ChainFile(version, phases=phases, changes=model.changes, period=model.period)
    schedule, attachment = model.schedule, model.attachment
    if model.calls_python or not isinstance(schedule, Schedule):
        raise ModelError(
            "a chain with a function of the whole graph cannot be stored, as no file holds code"
        )
    given = {name: getattr(model, name) for name in _CHAIN_KEYS}
    given |= {name: getattr(schedule, name) for name in _SCHEDULE_KEYS}
    chosen = _Laws(*(getattr(model, name) for name in _Laws.__struct_fields__))
    given |= _without_defaults(msgspec.to_builtins(chosen))
    if isinstance(attachment, Independent):
        given["q"] = given.pop("attachment")["q"]
    has_tail = any(isinstance(law, Counts) and law.tail for law in model.all_laws())
    if has_tail or (schedule.edge_exponent, schedule.edge_scale) != (0.0, 1.0):
        given["format"] = 2
    for name, column in zip(STEP_NAMES[1:], schedule.entries.T[1:], strict=True):
        is_constant = name != "add" and (column == column[0]).all()
        given[name] = float(column[0]) if is_constant else tuple(column.tolist())
    if len(schedule.sizes) < schedule.sizes[-1]:
        given["sizes"] = tuple(schedule.sizes.tolist())
    blank = ChainFile()
    return ChainFile(**{key: value for key, value in given.items() if value != getattr(blank, key)})


def from_file(file: ChainFile) -> ChainDefinition | PhasedDefinition:
    """The chain that some plain data describes, checked."""
    _check_format(file.format)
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
        return PhasedDefinition(tuple(map(_definition, file.phases)), file.changes, file.period)
    return _definition(file)


def _definition(file: ChainFile) -> ChainDefinition:
    if not file.add:
        raise ModelError("the model needs add, a list with a probability for each size")
    if file.changes or file.period is not None:
        raise ModelError("changes and period need phases")
    if (file.q is None) == (file.attachment is None):
        raise ModelError("the model needs either q or an [attachment] table")
    options = ("same", "add_edge", "remove_edge", "sizes", *_SCHEDULE_KEYS)
    schedule = Schedule(file.add, file.remove, **{name: getattr(file, name) for name in options})
    given = {
        name: law for name in _Laws.__struct_fields__ if (law := getattr(file, name)) is not None
    }
    given.setdefault("attachment", {"law": "independent", "q": file.q})
    if "new_edge" in given:
        # Its role allows only one law, so the tag may be left out.
        given["new_edge"] = {"law": "new_edge"} | given["new_edge"]
    try:
        chosen = msgspec.convert(_with_defaults(_LAW_DEFAULTS[""] | given), _Laws)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ModelError(_plain_message(error)) from None
    rest = {name: getattr(file, name) for name in _CHAIN_KEYS}
    return ChainDefinition(schedule, **msgspec.structs.asdict(chosen), **rest)


def _with_defaults(data: Any) -> Any:
    """Laws as plain data, with every omitted key filled in."""
    if isinstance(data, list | tuple):
        return [_with_defaults(item) for item in data]
    if not isinstance(data, dict):
        return data
    filled = _LAW_DEFAULTS.get(str(data.get("law")), {}) | data
    return {key: _with_defaults(value) for key, value in filled.items()}


def _without_defaults(data: Any) -> Any:
    """Laws as plain data, less the keys that may be omitted."""
    if isinstance(data, list | tuple):
        return [_without_defaults(item) for item in data]
    if not isinstance(data, dict):
        return data
    defaults = _LAW_DEFAULTS.get(data.get("law", ""), {})
    trimmed = {key: _without_defaults(value) for key, value in data.items()}
    return {key: value for key, value in trimmed.items() if value != defaults.get(key, ...)}


def _check_format(version: object) -> None:
    if isinstance(version, int):
        check_version(version, FORMAT_VERSION, "the model", ModelError)


def _plain_message(error: Exception) -> str:
    return str(error).replace("`$.", "`")


def to_toml(model: ChainDefinition | PhasedDefinition) -> str:
    """The text of a model file."""
    return tomli_w.dumps({"format": 1} | msgspec.to_builtins(to_file(model)))


def save(model: ChainDefinition | PhasedDefinition, path: str | os.PathLike[str]) -> None:
    """Write a model file."""
    text = to_toml(model)
    with atomic_write(path) as stream:
        stream.write(text.encode())


def load(path: str | os.PathLike[str]) -> ChainDefinition | PhasedDefinition:
    """Read a model file. One without `format` is taken to be version 1."""
    try:
        if Path(path).stat().st_size > _LARGEST_FILE:
            raise TooLargeError(f"a model file holds at most {_LARGEST_FILE >> 20} MB")
        content = tomllib.loads(Path(path).read_text("utf-8-sig"))
        # A newer file is told apart before its new keys are refused.
        _check_format(content.get("format"))
        return from_file(msgspec.convert(content, ChainFile))
    except NechainError as error:
        raise type(error)(f"{path}: {error}") from None
    except msgspec.ValidationError as error:
        raise ModelError(f"{path}: {_plain_message(error)}") from None
    except (ValueError, RecursionError) as error:
        raise ModelError(f"{path}: not a TOML model file in UTF-8: {error}") from None
