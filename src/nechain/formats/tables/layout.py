"""A table's layout: everything, besides its cells, that decides which history it is."""

import re
from itertools import pairwise

import msgspec
import polars as pl

from nechain.formats.columns import roles as column_roles
from nechain.formats.columns.cells import as_numbers, event_meanings
from nechain.formats.columns.guessing import guess_roles, holds_events
from nechain.formats.columns.roles import Roles
from nechain.formats.columns.statistics import are_numbered_apart
from nechain.formats.columns.time_cells import CLOCK_LIKE, DATE_LIKE
from nechain.formats.options import ReadOptions, first_given
from nechain.formats.tables.dialect import SEPARATOR_NAMES, Dialect
from nechain.formats.tables.metadata import KONECT, commented_facts, marked_facts
from nechain.history.events import TICK_NAME
from nechain.history.history import Kind
from nechain.support.errors import InputError
from nechain.support.wording import listed

_KONECT_COLUMNS = 4


class Layout(msgspec.Struct, frozen=True, omit_defaults=True):
    """`directed` is None where snapshots are to show it. `markers` are the columns that gave facts.

    `guarded` says that labels may carry the apostrophe that stops a spreadsheet from running them.
    """

    roles: Roles
    kind: Kind
    directed: bool | None = True
    multigraph: bool = False
    bipartite: bool = False
    time_format: str | None = None
    guarded: bool = False
    strict: bool = False
    min_weight: float | None = None
    lifetime: str | None = None
    markers: tuple[str, ...] = ()


def settle_layout(frame: pl.DataFrame, options: ReadOptions, dialect: Dialect | None) -> Layout:
    """Decide what the columns mean. The caller outranks the table, and names outrank values."""
    stated, markers = marked_facts(frame)
    preamble = dialect.preamble if dialect else ()
    stated = commented_facts(preamble) | stated
    roles = _roles(frame, markers, options, dialect)
    kind = options.kind or stated.get("kind") or _kind(frame, roles, options)
    roles = _for_kind(roles, kind)
    if options.min_weight is not None and "weight" not in roles:
        roles["weight"] = _only_numbers(frame.drop(*roles.values(), *markers, strict=False))
    bipartite = first_given(options.bipartite, stated.get("bipartite"))
    if bipartite is None:
        bipartite = _is_bipartite(frame, roles, options, dialect)
    default_direction = None if kind == "snapshots" and "event" not in roles else True
    return Layout(
        Roles(**roles),
        kind,
        directed=first_given(options.directed, stated.get("directed"), default_direction),
        multigraph=first_given(options.multigraph, stated.get("multigraph"), False),
        bipartite=bipartite,
        time_format=options.time_format,
        guarded=dialect is not None,
        strict=options.strict,
        min_weight=options.min_weight,
        lifetime=stated.get("lifetime"),
        markers=markers,
    )


def _roles(
    frame: pl.DataFrame, markers: tuple[str, ...], options: ReadOptions, dialect: Dialect | None
) -> dict[str, str]:
    given = {}
    if options.columns is not None:
        given = column_roles.roles_as_given(options.columns, frame.columns)
        if column_roles.is_by_position(options.columns):
            return _complete(given)
    if ("source" in given) != ("target" in given):
        return _complete(given)
    free = frame.drop(*markers, *given.values(), strict=False)
    roles = _named_roles(free, dialect if not given else None)
    if given.keys() & {"time", "start"}:
        roles = {role: name for role, name in roles.items() if role not in ("time", "start", "end")}
    roles |= given
    if "event" not in roles and options.kind in (None, "events") and _is_headerless(dialect):
        events = [
            cells.name for cells in free if cells.name not in roles.values() and holds_events(cells)
        ]
        roles |= {"event": events[0]} if events else {}
    if (
        not roles.keys() & {"time", "start"}
        and len(rivals := column_roles.rival_times(free.columns)) > 1
    ):
        raise InputError(
            f"the time may be any of the columns {listed(rivals)}; join them into one date, "
            f"or choose one, as with --columns time={rivals[0]}"
        )
    if (
        "source" not in roles
        and "start" in roles
        and column_roles.called(free.columns, column_roles.SURE_NODES)
    ):
        raise InputError("is a table of nodes; give it as --node-table beside a table of edges")
    if frame.width == 1 and dialect is not None:
        separators = ", ".join(SEPARATOR_NAMES.values())
        raise InputError(f"has a single column; a table's separator is one of {separators}")
    if "source" not in roles or not roles.keys() & {"time", "start"}:
        roles = guess_roles(frame, roles, markers)
        roles |= _clock_beside(frame, roles)
    return roles


def _is_bipartite(
    frame: pl.DataFrame, roles: dict[str, str], options: ReadOptions, dialect: Dialect | None
) -> bool:
    are_guessed = options.columns is None and "source" not in _named_roles(frame, dialect)
    ends = frame[roles["source"]], frame[roles["target"]]
    return are_numbered_apart(*ends, are_guessed=are_guessed)


def _clock_beside(frame: pl.DataFrame, roles: dict[str, str]) -> dict[str, str]:
    """The column after a date, if it is a time of day: spaces divide "2024-03-01 12:00" in two."""
    beside = dict(pairwise(frame.columns)).get(roles.get("time", ""))
    if beside is None or beside in roles.values() or not _holds_clocks(frame[beside]):
        return {}
    days = frame[roles["time"]].head().cast(pl.String)
    is_date = days.str.contains(DATE_LIKE).any() and not days.str.contains(":").any()
    return {"clock": beside} if is_date else {}


def _is_headerless(dialect: Dialect | None) -> bool:
    return dialect is not None and dialect.names is None


def _complete(roles: dict[str, str]) -> dict[str, str]:
    for role in ("source", "target", "start" if "start" in roles else "time"):
        if role not in roles:
            raise InputError(f"--columns must say which column is the {role}")
    return roles


def _named_roles(frame: pl.DataFrame, dialect: Dialect | None) -> dict[str, str]:
    if dialect is not None and dialect.names is None:
        return _commented_roles(frame.columns, dialect)
    # Unnamed columns are called column_1 and column_2, which are not a numbered pair of endpoints.
    names = [name for name in frame.columns if not re.fullmatch(r"column_\d+", name)]
    roles = column_roles.roles_by_name(names)
    if "event" in roles and not _is_event_column(frame[roles["event"]]):
        del roles["event"]
        others = [
            n for n in column_roles.called(names, column_roles.EVENTS) if _is_event_column(frame[n])
        ]
        roles |= {"event": others[0]} if others else {}
    dates = column_roles.called(names, ("date", "day"))
    if "time" in roles and dates and _holds_clocks(frame[roles["time"]]):
        roles |= {"time": dates[0], "clock": roles["time"]}
    return roles


def _commented_roles(names: list[str], dialect: Dialect) -> dict[str, str]:
    konect = KONECT.match(dialect.preamble[0]) if dialect.preamble else None
    if konect is None:
        commented = dialect.commented_names()
        roles = column_roles.roles_by_name(commented) if len(commented) == len(names) else {}
        return {role: names[commented.index(name)] for role, name in roles.items()}
    if len(names) < _KONECT_COLUMNS:
        raise InputError("is a KONECT file without times, which would be its fourth column")
    third = "event" if konect[2] == "dynamic" else "weight"
    return dict(zip(("source", "target", third, "time"), names, strict=False))


def _is_event_column(cells: pl.Series) -> bool:
    """A column called `event` may name logins or calls, and then it is only more data."""
    if cells.dtype.is_nested() or cells.dtype == pl.Object:
        return False
    if not column_roles.called([cells.name], column_roles.SURE_EVENTS):
        return holds_events(cells)
    meanings = event_meanings(cells)
    if any(cell.lstrip("+-").isdigit() for cell in meanings):
        return all(meanings.values())
    return any(meanings.values()) or not meanings


def _holds_clocks(cells: pl.Series) -> bool:
    text = cells.dtype == pl.String
    return cells.dtype == pl.Time or (text and cells.head().str.contains(CLOCK_LIKE).any())


def _kind(frame: pl.DataFrame, roles: dict[str, str], options: ReadOptions) -> Kind:
    if "event" in roles:
        meanings = set(event_meanings(frame[roles["event"]]).values()) - {TICK_NAME}
        return "contacts" if meanings == {"contact"} else "events"
    if "end" in roles or options.node_table is not None:
        return "spells"
    return "snapshots" if "snapshot" in column_roles.words(roles.get("time", "")) else "contacts"


def _for_kind(roles: dict[str, str], kind: Kind) -> dict[str, str]:
    """The roles with spells having a start, and everything else a time."""
    roles = dict(roles)
    if kind == "spells" and "event" not in roles:
        if "start" not in roles and "end" in roles:
            roles["start"] = roles.pop("time")
        return {
            role: name for role, name in roles.items() if role != "time" or "start" not in roles
        }
    if roles.pop("end", None) and kind == "events" and "event" not in roles:
        raise InputError("has a start and an end but no events, so it holds spells")
    if "start" in roles:
        roles.setdefault("time", roles.pop("start"))
    return roles


def _only_numbers(frame: pl.DataFrame) -> str:
    numeric = [
        cells.name
        for cells in frame
        if (cells.dtype == pl.String or cells.dtype.is_numeric())
        and as_numbers(cells.head()).null_count() == 0
    ]
    if len(numeric) != 1:
        raise InputError("--min-weight needs a column of weights; say which it is with --columns")
    return numeric[0]
