"""What each column of a table means, from its name or from the caller."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache

import msgspec

from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted

SKIP = "_"
ENDS = ("source", "target")


class Roles(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """The column that plays each role. Archives and watch states store these fields by name.

    `clock` is a time of day beside a column of dates, and `timeset` holds Gephi's time sets.
    `increment` adds an edge with 1 and removes it with -1; `replace` removes it with 0 and
    otherwise adds it. A spell's end is no removal where `censored` is true or `observed` is false.
    With `start_date`, a spell's start and end are times of day; the end is on `end_date` if there
    is one. `attributes` pairs roles such as source:class with the columns of node attributes.
    """

    time: str | None = None
    source: str | None = None
    target: str | None = None
    event: str | None = None
    start: str | None = None
    end: str | None = None
    weight: str | None = None
    clock: str | None = None
    timeset: str | None = None
    increment: str | None = None
    replace: str | None = None
    censored: str | None = None
    observed: str | None = None
    edge_type: str | None = None
    start_date: str | None = None
    end_date: str | None = None
    attributes: tuple[tuple[str, str], ...] = ()

    @classmethod
    def of(cls, columns: Mapping[str, str]) -> Roles:
        """The inverse of `columns`."""
        plain = {role: name for role, name in columns.items() if not attribute_of(role)}
        return cls(**plain, attributes=tuple(i for i in columns.items() if i[0] not in plain))

    def columns(self) -> dict[str, str]:
        """The column of each role that has one."""
        plain = {role: name for role in ROLE_NAMES if (name := getattr(self, role))}
        return plain | dict(self.attributes)


# What a caller may say of the columns. Roles, like a role for each column in order, leave out the
# other columns; pairs of a role and a name leave the other roles to be found.
type GivenColumns = str | Sequence[str] | Mapping[str, str] | Roles

ROLE_NAMES: tuple[str, ...] = Roles.__struct_fields__[:-1]
TIME_ROLES = frozenset({"time", "clock", "start", "end", "timeset", "start_date", "end_date"})
EVENT_ROLES = frozenset({"event", "increment", "replace"})

# Usual names, the surest first.
_ENDPOINTS = (
    ("source", "target"),
    ("src", "dst"),
    ("srcaddr", "dstaddr"),
    ("src", "dest"),
    ("src", "tgt"),
    ("src", "trg"),
    ("source", "destination"),
    ("source", "dest"),
    ("origin", "destination"),
    ("sender", "receiver"),
    ("sender", "recipient"),
    ("caller", "callee"),
    ("citing", "cited"),
    ("follower", "followee"),
    ("exporter", "importer"),
    ("client", "server"),
    ("parent", "child"),
    ("ego", "alter"),
    ("tail", "head"),
    ("u", "v"),
    ("i", "j"),
    ("u", "i"),
    ("from", "to"),
)
# These names of a source are also usual for contacts that have no direction.
_NEUTRAL_SOURCES = {"source", "u", "i", "ego"}
_ACTORS = ("user", "customer", "reviewer", "author", "student", "actor", "member")
_THINGS = (
    *("item", "movie", "film", "product", "book", "song", "track", "artist", "page", "article"),
    *("paper", "venue", "business", "course", "group"),
)
_NUMBERED_ENDPOINTS = (("1", "2"), ("a", "b"))
_BOUNDS = (
    ("start", "end"),
    ("onset", "terminus"),
    ("begin", "end"),
    ("start", "stop"),
    ("started", "ended"),
    ("start", "finish"),
    ("begin", "finish"),
    ("starttime", "endtime"),
    ("startdate", "enddate"),
    ("tstart", "tend"),
    ("birth", "death"),
    ("added", "removed"),
    ("created", "deleted"),
    ("since", "until"),
    ("from", "until"),
    ("from", "to"),
)
_TIMES = ("time", "timestamp", "datetime", "t", "ts", "unixts", "unixtime", "date", "when")
_NOT_OF_NODES = {"time", "timestamp", "datetime", "date", "valid", "port"}
_OF_NODES = {"id", "node", "vertex", "station"}
_OF_ROWS = {"id", "index", "idx", "no", "row", "key"}
_PERIODS = (
    *("snapshot", "year", "quarter", "month", "week", "day", "hour", "minute"),
    *("step", "period", "epoch"),
)
_STARTS = ("start", "onset", "begin")
SURE_EVENTS = ("event", "op", "operation")
EVENTS = (*SURE_EVENTS, "eventtype", "action", "change", "type", "status", "state")
_SINGLES = {
    "event": EVENTS,
    "weight": ("weight", "w", "weights", "strength", "count", "rating", "value"),
    "increment": ("increment",),
    "replace": ("replace",),
}
_CENSORING = (
    "terminuscensored",
    "endcensored",
    "rightcensored",
    "censored",
    "iscensored",
    "ongoing",
)
SURE_NODES = ("node", "vertex", "nodeid", "vertexid")
_NODES = (*SURE_NODES, "id", "name", "label")


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    """The words of a column's name, in lower case: FromNodeId, from_node_id, "From node ID"."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower()
    return tuple(re.findall(r"[^\W\d_]+|\d+", spaced))


def attribute_of(role: str) -> str | None:
    """The node attribute that a role such as source:class names, or None for any other role."""
    end, _, name = role.partition(":")
    return name if end in ENDS and name and name != "node" else None


def is_data(role: str) -> bool:
    """Whether a role is that of an edge type or a node attribute, which no topology needs."""
    return role == "edge_type" or attribute_of(role) is not None


def end_words() -> tuple[tuple[str, str], ...]:
    """The pairs of words by which the names of two columns may refer to the two ends."""
    return *_ENDPOINTS, *_NUMBERED_ENDPOINTS, ("orig", "resp"), ("start", "end")


def called(names: Iterable[str], usual: Sequence[str]) -> list[str]:
    """The columns that have one of the usual names, the surest first."""
    keys = {name: key for name in names if (key := "".join(words(name))) in usual}
    return sorted(keys, key=lambda name: usual.index(keys[name]))


def roles_by_name(names: Sequence[str]) -> dict[str, str]:
    """The roles that the names make plain. The rest are left to the values."""
    roles: dict[str, str] = {}

    def free() -> list[str]:
        return [name for name in names if name not in roles.values()]

    if endpoints := _endpoints(names):
        roles["source"], roles["target"] = endpoints
    roles |= time_roles(free())
    for role, usual in _SINGLES.items():
        if found := called(free(), usual):
            roles[role] = found[0]
    return roles


def time_roles(names: Sequence[str]) -> dict[str, str]:
    """The columns that say when: a start and an end, or one time."""
    flags = dict(zip(["censored"], called(names, _CENSORING), strict=False))
    dated = [name for name in names if "date" in words(name)]
    clocks = [name for name in names if "time" in words(name) and name not in dated]
    if (dates := _paired(dated, _BOUNDS)) and (bounds := _paired(clocks, _BOUNDS)):
        roles = ("start_date", "end_date", "start", "end")
        return dict(zip(roles, (*dates, *bounds), strict=True)) | flags
    if bounds := _paired(names, _BOUNDS):
        return dict(zip(("start", "end"), bounds, strict=True)) | flags
    if exact := called(names, _TIMES):
        return {"time": exact[0]}
    for usual in (_PERIODS, _STARTS, (*_TIMES, "at"), _PERIODS):
        found = called(names, usual) or [name for name in names if set(words(name)) & set(usual)]
        if len(found) == 1:
            return {"time": found[0]}
    return {}


def rival_times(names: Sequence[str]) -> list[str]:
    """Columns such as year, month and day, none of which is the time by itself."""
    return called(names, _PERIODS)


def may_number_rows(name: str) -> bool:
    """Whether a column is called Id or the like, or is first and nameless, as an index is."""
    return name == "column_1" or bool(set(words(name)) & _OF_ROWS)


def is_unnamed(name: str) -> bool:
    """Whether this is the name that a column gets if its table gives it none."""
    return re.fullmatch(r"column_\d+", name) is not None


def implies_direction(source: str) -> bool:
    """Whether the name of a column of sources is one such as sender, from_id or client."""
    directed = {"start", *(first for first, _ in _ENDPOINTS)} - _NEUTRAL_SOURCES
    return not directed.isdisjoint(words(source))


def node_column(names: Sequence[str]) -> str | None:
    """The column that names the node in a table of nodes."""
    return next(iter(called(names, _NODES)), None)


def are_two_sorts(first: str, second: str) -> bool:
    """Whether two columns are named for different sorts of node, as user_id and movieId are."""
    return _actor_and_thing([first, second]) is not None


def _actor_and_thing(names: Sequence[str]) -> tuple[str, str] | None:
    actors, things = (
        called(names, [word + ending for ending in ("id", "") for word in sort])
        for sort in (_ACTORS, _THINGS)
    )
    return (actors[0], things[0]) if len(actors) == len(things) == 1 else None


def as_option(names: Sequence[str], roles: Mapping[str, str]) -> str:
    """Roles as --columns takes them."""
    role_of = {name: role for role, name in roles.items()}
    return re.sub(f"(,{SKIP})+$", "", ",".join(role_of.get(name, SKIP) for name in names))


def roles_as_given(columns: GivenColumns, names: Sequence[str]) -> dict[str, str]:
    """Roles from the caller: one for each column in order, or role=name for some of them."""
    columns = columns.columns() if isinstance(columns, Roles) else columns
    items = [item.strip() for item in (columns.split(",") if isinstance(columns, str) else columns)]
    if isinstance(columns, Mapping):
        pairs = [(role, _find(str(name), names)) for role, name in columns.items()]
    elif all("=" in item for item in items):
        pairs = [(role, _find(name, names)) for role, name in (i.split("=", 1) for i in items)]
    elif len(items) > len(names):
        raise InputError(f"--columns lists {len(items)} columns, but the table has {len(names)}")
    else:
        pairs = [pair for pair in zip(items, names, strict=False) if pair[0] != SKIP]
    roles = {_role(word): name for word, name in pairs}
    if len(set(roles.values())) < len(pairs):
        raise InputError("--columns gives a role or a column twice")
    return roles


def is_complete(columns: GivenColumns) -> bool:
    """Whether the caller's roles describe the whole table."""
    if isinstance(columns, Roles):
        return True
    return not isinstance(columns, Mapping) and "=" not in "".join(columns)


def _role(word: str) -> str:
    if attribute_of(word.strip()):
        return word.strip()
    synonyms = {
        "source": [pair[0] for pair in _ENDPOINTS],
        "target": [pair[1] for pair in _ENDPOINTS],
        "time": [*_TIMES, *_PERIODS],
        "start": list(_STARTS),
        "end": [pair[1] for pair in _BOUNDS],
    }
    for role in ROLE_NAMES:
        if word.strip().lower() in (role, *synonyms.get(role, ()), *_SINGLES.get(role, ())):
            return role
    raise InputError(
        f"--columns: {quoted(word)} is not a role; list one of {', '.join(ROLE_NAMES)}, "
        f"source:NAME, target:NAME or {SKIP} for each column in order, or give role=name pairs "
        "such as time=sent"
    )


def _find(wanted: str, names: Sequence[str]) -> str:
    alike = [name for name in names if name.strip().lower() == wanted.strip().lower()]
    if is_unnamed(wanted) and not alike:
        alike = list(names[int(wanted.removeprefix("column_")) - 1 :][:1])
    if wanted in names or alike:
        return wanted if wanted in names else alike[0]
    raise InputError(f"has no column {quoted(wanted)}; its columns are {listed(names)}")


def _endpoints(names: Sequence[str]) -> tuple[str, str] | None:
    if pair := _paired(names, _ENDPOINTS, exact=True):
        return pair
    sources, targets = (called(names, side) for side in zip(*_ENDPOINTS, strict=True))
    if sources and targets:
        return sources[0], targets[0]
    # from_date and src_port are not nodes, whereas start_node is.
    possible = [name for name in names if not set(words(name)) & _NOT_OF_NODES]
    nodes = [name for name in possible if set(words(name)[-1:]) & _OF_NODES]
    return _paired(possible, (*_ENDPOINTS, *_NUMBERED_ENDPOINTS)) or _paired(nodes, _BOUNDS)


def _paired(
    names: Sequence[str], usual: Sequence[tuple[str, str]], *, exact: bool = False
) -> tuple[str, str] | None:
    """The two columns whose names differ only by a usual pair of words, if there are just two."""
    by_words = {words(name): name for name in reversed(names)}
    for first, second in usual:
        if (first,) in by_words and (second,) in by_words:
            return by_words[(first,)], by_words[(second,)]
    if exact:
        return None
    found = [
        (name, by_words[other])
        for first, second in usual
        for key, name in by_words.items()
        if first in key and (other := tuple(second if w == first else w for w in key)) in by_words
    ]
    return found[0] if len(found) == 1 else None
