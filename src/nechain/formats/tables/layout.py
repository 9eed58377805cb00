"""A table's layout: everything, besides its cells, that decides which history it is."""

import msgspec
import polars as pl

from nechain.formats.columns import edge_values, omissions, timesets
from nechain.formats.columns import roles as column_roles
from nechain.formats.columns.attributes import attribute_roles
from nechain.formats.columns.bipartite import are_numbered_apart
from nechain.formats.columns.cells import (
    are_integer_ids,
    as_amounts,
    as_numbers,
    can_be_text,
    event_meanings,
)
from nechain.formats.columns.guessing import AmbiguousColumnsError, guess_roles, holds_events
from nechain.formats.columns.roles import EVENT_ROLES, TIME_ROLES, Roles
from nechain.formats.options import ReadOptions, first_given
from nechain.formats.tables.delimited import column_names
from nechain.formats.tables.dialect import SEPARATOR_NAMES, Dialect
from nechain.formats.tables.known_layouts import implied_names, known_facts, known_roles
from nechain.formats.tables.metadata import marked_facts
from nechain.history.content import Kind
from nechain.history.events import TICK_NAME
from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted

# The header of the tables that nechain writes, whose labels are exact.
_OWN_HEADER = ["time", "event", "source", "target"]


class Layout(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """How to read a table's cells. Archives and watch states store it, so no default may change.

    directed: None where the values are to show it.
    guarded: labels may carry the apostrophe that stops a spreadsheet from running them.
    markers: the constant columns that gave facts.
    integer_ids: labels are whole numbers, so NA is a missing cell and 1e+05 is 100000.
    open_ends: a spell that ends in the year 9999 never ends.
    unset: what a log writes for no value. A row with neither a source nor a target is skipped.
    weighted: the history has the weights. Otherwise they serve only `min_weight`.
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
    integer_ids: bool = False
    open_ends: bool = False
    unset: str | None = None
    weighted: bool = False

    @property
    def data_columns(self) -> dict[str, str]:
        """The columns that give the history its weights, types and node attributes, by role."""
        return {
            role: name
            for role, name in self.roles.columns().items()
            if column_roles.is_data(role) or (role == "weight" and self.weighted)
        }

    def with_data_of(self, other: Layout) -> Layout:
        """This layout with another's weights, types and node attributes, if their ends agree."""
        own, data = self.topology().roles.columns(), other.data_columns
        roles = own | data
        is_alike = all(own[end] == getattr(other.roles, end) for end in column_roles.ENDS)
        if not is_alike or len(set(roles.values())) < len(roles):
            return self
        return msgspec.structs.replace(self, roles=Roles.of(roles), weighted=other.weighted)

    def topology(self) -> Layout:
        """This layout without weights, types and node attributes."""
        roles = msgspec.structs.replace(self.roles, edge_type=None, attributes=())
        return msgspec.structs.replace(self, roles=roles, weighted=False)

    @property
    def is_row_for_row(self) -> bool:
        """Whether each row is exactly one event or spell."""
        return self.min_weight is None and self.unset is None and self.roles.timeset is None


def settle_layout(frame: pl.DataFrame, options: ReadOptions, dialect: Dialect | None) -> Layout:
    """Decide what the columns mean. The caller outranks the table, and names outrank values."""
    names = declared_names(frame, dialect)
    frame = frame.rename(names)
    stated, markers = marked_facts(frame)
    stated = known_facts(dialect.preamble if dialect else (), frame.columns) | stated
    roles = _roles(frame, markers, options, dialect)
    kind = options.kind or stated.get("kind") or _kind(frame, roles, options)
    roles = _for_kind(roles, kind)
    if options.min_weight is not None and "weight" not in roles:
        roles["weight"] = _only_numbers(frame.drop(*roles.values(), *markers, strict=False))
    ends = frame[roles["source"]], frame[roles["target"]]
    is_own = frame.columns[: len(_OWN_HEADER)] == _OWN_HEADER and "event" in roles
    if options.takes_data and not (options.columns and column_roles.is_complete(options.columns)):
        roles |= _data_roles(frame.drop(markers), roles)
    bipartite = first_given(options.bipartite, stated.get("bipartite"))
    if bipartite is None:
        bipartite = not is_own and are_numbered_apart(*ends)
    if options.columns is None and not bipartite and not is_own:
        _refuse_single_node(frame, roles)
    direction = _default_direction(roles, kind, bipartite=bipartite)
    multigraph = first_given(options.multigraph, stated.get("multigraph"))
    stored = {declared: name for name, declared in names.items()}
    layout = Layout(
        Roles.of({role: stored[name] for role, name in roles.items()}),
        kind,
        directed=first_given(options.directed, stated.get("directed"), direction),
        multigraph=_adds_up(frame, roles, kind) if multigraph is None else multigraph,
        bipartite=bipartite,
        time_format=options.time_format,
        guarded=dialect is not None,
        strict=options.strict,
        min_weight=options.min_weight,
        lifetime=stated.get("lifetime"),
        markers=tuple(stored[name] for name in markers),
        integer_ids=not is_own and are_integer_ids(*ends),
        open_ends="end" in roles,
        unset=stated.get("unset"),
        weighted="weight" in roles and edge_values.holds_weights(frame[roles["weight"]]),
    )
    return layout if options.takes_data else layout.topology()


def declared_names(frame: pl.DataFrame, dialect: Dialect | None) -> dict[str, str]:
    """What each column is called, by the header or else by a comment or a known format."""
    names = frame.columns
    if dialect is not None and dialect.names is None:
        declared = dialect.commented_names() or implied_names(frame)
        names = column_names(declared, frame.width) if len(declared) == frame.width else names
    return dict(zip(frame.columns, names, strict=True))


def _roles(
    frame: pl.DataFrame, markers: tuple[str, ...], options: ReadOptions, dialect: Dialect | None
) -> dict[str, str]:
    given = {}
    if options.columns is not None:
        given = column_roles.roles_as_given(options.columns, frame.columns)
        if column_roles.is_complete(options.columns):
            return _complete(given)
    if ("source" in given) != ("target" in given):
        return _complete(given)
    # A column that is called source:class has that role.
    free_names = [name for name in frame.columns if name not in given.values()]
    given = {name: name for name in free_names if column_roles.attribute_of(name)} | given
    if "source" not in given:
        known = known_roles(dialect.preamble if dialect else (), frame.columns)
        given = _overruled(known, given)
    free = frame.drop(*markers, *given.values(), strict=False)
    roles = _overruled(_named_roles(free, options), given)
    may_hold_events = options.kind in (None, "events") and not roles.keys() & EVENT_ROLES
    if may_hold_events and dialect is not None and dialect.names is None:
        events = [c.name for c in free if c.name not in roles.values() and holds_events(c)]
        roles |= {"event": events[0]} if events else {}
    if "source" not in roles or not roles.keys() & TIME_ROLES:
        if not roles.keys() & TIME_ROLES:
            roles |= omissions.compact_time_roles(free)
        _refuse_unguessable(free, roles, is_single=frame.width == 1 and dialect is not None)
        if "source" not in roles or not roles.keys() & TIME_ROLES:
            roles = guess_roles(frame, roles, markers)
    if not given.keys() & TIME_ROLES and "timeset" not in roles:
        roles = omissions.with_whole_time(frame, roles)
    if "end" in roles:
        if not roles.keys() & {"censored", "observed"} and options.kind in (None, "spells"):
            omissions.refuse_hidden_censoring(frame, roles)
    elif options.kind in (None, "events") and not roles.keys() & EVENT_ROLES:
        # A column that is merely called weight or value may hold increments.
        sure = {role: name for role, name in roles.items() if role != "weight" or role in given}
        omissions.refuse_hidden_events(frame, sure)
    return roles


def _data_roles(frame: pl.DataFrame, roles: dict[str, str]) -> dict[str, str]:
    """Roles for the columns that are left: edge types, node attributes, and unnamed weights."""
    free = frame.drop(roles.values(), strict=False)
    found: dict[str, str] = {}
    if not free.width:
        return found
    if "edge_type" not in roles and (types := edge_values.type_column(free)):
        free, found = free.drop(types), {"edge_type": types}
    if not any(map(column_roles.attribute_of, roles)):
        ends = roles["source"], roles["target"]
        found |= attribute_roles(frame[[*ends, *free.columns]], *ends)
    if "weight" not in roles and (weights := edge_values.unnamed_weights(frame, roles | found)):
        found["weight"] = weights
    return found


def _overruled(found: dict[str, str], given: dict[str, str]) -> dict[str, str]:
    """The given roles, and those found that neither compete with them nor use their columns."""
    taken: set[str] = set()
    if given.keys() & {"time", "start", "timeset"}:
        taken |= TIME_ROLES
    for group in (EVENT_ROLES, {"censored", "observed"}):
        taken |= group if given.keys() & group else set()
    kept = {r: name for r, name in found.items() if r not in taken and name not in given.values()}
    return kept | given


def _refuse_unguessable(free: pl.DataFrame, roles: dict[str, str], *, is_single: bool) -> None:
    """Refuse tables whose missing roles have a plainer cause than their values can show."""
    if not roles.keys() & TIME_ROLES and len(rivals := column_roles.rival_times(free.columns)) > 1:
        raise InputError(
            f"the time may be any of the columns {listed(rivals)}; join them into one date, "
            f"or choose one, as with --columns time={rivals[0]}"
        )
    if "start" in roles and column_roles.called(free.columns, column_roles.SURE_NODES):
        raise InputError("is a table of nodes; give it as --node-table beside a table of edges")
    if is_single:
        separators = ", ".join(SEPARATOR_NAMES.values())
        raise InputError(f"has a single column; a table's separator is one of {separators}")


def _refuse_single_node(frame: pl.DataFrame, roles: dict[str, str]) -> None:
    """A network of one node means that the wrong columns were taken. One named loop may pass."""
    ends = frame[[roles["source"], roles["target"]]]
    if not all(map(can_be_text, ends)) or len(set(ends.row(0))) > 1:
        return
    if len(frame) == 1 and "source" in column_roles.roles_by_name(_named(ends.columns)):
        return
    for rows in (ends.head(), ends):
        labels = {label for cells in rows for label in cells.unique().head(2).to_list()}
        if len(labels) > 1:
            return
    raise AmbiguousColumnsError(
        f"its columns {listed(ends.columns)} hold only the node {quoted(labels.pop())}; say which "
        "are the source and the target, with --columns"
    )


def _default_direction(roles: dict[str, str], kind: Kind, *, bipartite: bool) -> bool | None:
    if roles.keys() & EVENT_ROLES:
        return True
    may_be_proximity = not bipartite and not column_roles.implies_direction(roles["source"])
    return None if kind == "snapshots" or (kind == "contacts" and may_be_proximity) else True


def _adds_up(frame: pl.DataFrame, roles: dict[str, str], kind: Kind) -> bool:
    """Whether a pair may gain a second increment before it loses the first, in either order."""
    if kind != "events" or "increment" not in roles:
        return False
    total = pl.lit(as_amounts(frame[roles["increment"]])).alias("total")
    rows = frame.select(total, source=roles["source"], target=roles["target"])
    return bool(rows.select((pl.col("total").cum_sum().over("source", "target") > 1).any()).item())


def _complete(roles: dict[str, str]) -> dict[str, str]:
    timing = next((role for role in ("start", "timeset") if role in roles), "time")
    for role in ("source", "target", timing):
        if role not in roles:
            raise InputError(f"--columns must say which column is the {role}")
    return roles


def _named(names: list[str]) -> list[str]:
    """Unnamed columns are called column_1 and column_2, which are no numbered pair of endpoints."""
    return [name for name in names if not column_roles.is_unnamed(name)]


def _named_roles(frame: pl.DataFrame, options: ReadOptions) -> dict[str, str]:
    names = _named(frame.columns)
    roles = column_roles.roles_by_name(names)
    if timeset := timesets.timeset_column(frame, names):
        roles = _overruled(roles, {"timeset": timeset})
    if "event" in roles and not _is_event_column(frame[roles["event"]]):
        del roles["event"]
        others = [
            n for n in column_roles.called(names, column_roles.EVENTS) if _is_event_column(frame[n])
        ]
        roles |= {"event": others[0]} if others else {}
    for role in ("increment", "replace"):
        name = roles.pop(role, None)
        is_wanted = options.kind in (None, "events") and not roles.keys() & {
            "end",
            "event",
            "increment",
        }
        if name and is_wanted and can_be_text(frame[name]) and as_amounts(frame[name]).count():
            roles[role] = name
    return roles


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


def _kind(frame: pl.DataFrame, roles: dict[str, str], options: ReadOptions) -> Kind:
    if "event" in roles:
        meanings = set(event_meanings(frame[roles["event"]]).values()) - {TICK_NAME}
        return "contacts" if meanings == {"contact"} else "events"
    if "increment" in roles:
        return "events" if (as_amounts(frame[roles["increment"]]) < 0).any() else "contacts"
    if "replace" in roles:
        return "events"
    if "timeset" in roles:
        return "spells" if timesets.holds_intervals(frame[roles["timeset"]]) else "contacts"
    if "end" in roles or options.node_table is not None:
        return "spells"
    return "snapshots" if "snapshot" in column_roles.words(roles.get("time", "")) else "contacts"


def _for_kind(roles: dict[str, str], kind: Kind) -> dict[str, str]:
    """The roles with spells having a start, and everything else a time."""
    roles = dict(roles)
    if kind != "spells" or "end" not in roles:
        roles = {role: name for role, name in roles.items() if role not in ("censored", "observed")}
    if kind == "spells" and "event" not in roles:
        if "start" not in roles and "end" in roles:
            roles["start"] = roles.pop("time")
        return {
            role: name for role, name in roles.items() if role != "time" or "start" not in roles
        }
    if roles.pop("end", None) and kind == "events" and "event" not in roles:
        raise InputError("has a start and an end but no events, so it holds spells")
    if (date := roles.pop("start_date", None)) and "start" in roles:
        roles |= {"time": date, "clock": roles.pop("start")}
    roles.pop("end_date", None)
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
