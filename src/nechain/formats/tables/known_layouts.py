"""The conventions of formats that other tools write, as one table."""

import re
from collections.abc import Sequence
from typing import Any, NamedTuple

import polars as pl

from nechain.support.errors import InputError

# Zeek's text logs begin so, and name their columns in a later comment.
ZEEK_OPENING, ZEEK_FIELDS = b"#separator ", "#fields"
# In JODIE's files, this last name in the header covers all the remaining cells of a row.
OPEN_ENDED_NAME = "comma_separated_list_of_features"
_FLOW_LOG_FIELDS = (
    *("version", "account-id", "interface-id", "srcaddr", "dstaddr", "srcport", "dstport"),
    *("protocol", "packets", "bytes", "start", "end", "action", "log-status"),
)


class KnownLayout(NamedTuple):
    """`signature` is sought in a table's first comment followed by its column names, a line each.

    `roles` has a pattern for the name of each role's column, and `facts` sets fields of Layout.
    """

    name: str
    signature: str
    roles: dict[str, str]
    facts: dict[str, Any]


_KONECT_ROLES = {"source": "column_1", "target": "column_2", "time": "column_4"}
_LOG_FACTS = {"kind": "contacts", "directed": True, "unset": "-"}
# Every entry that matches applies, and a later one outranks an earlier one.
_KNOWN_LAYOUTS = (
    KnownLayout(
        "Zeek log",
        r"\A#separator |^id[._]orig_h$",
        {"source": "id[._]orig_h", "target": "id[._]resp_h", "time": "ts"},
        _LOG_FACTS,
    ),
    KnownLayout(
        "flow log",
        r"\A(?=.*^srcaddr$)(?=.*^dstaddr$)(?=.*^start$)",
        {"source": "srcaddr", "target": "dstaddr", "time": "start"},
        _LOG_FACTS,
    ),
    KnownLayout(
        "JODIE file",
        r"^user_id\nitem_id\ntimestamp\nstate_label$",
        {"source": "user_id", "target": "item_id", "time": "timestamp"},
        {"directed": True, "bipartite": True},
    ),
    KnownLayout(
        "Neo4j file",
        r":START_ID\b",
        {"source": r".*:START_ID\b.*", "target": r".*:END_ID\b.*"},
        {"directed": True},
    ),
    # Ids are unique only within an id space, which is named in brackets.
    KnownLayout("Neo4j file", r":START_ID\b", {}, {"bipartite": False}),
    KnownLayout(
        "Neo4j file",
        r"\A(?=.*:START_ID(\([^)]*\)))(?=.*:END_ID\()(?!.*:END_ID\1)",
        {},
        {"bipartite": True},
    ),
    KnownLayout("KONECT file", r"\A% *sym[ \t]", {}, {"directed": False, "bipartite": False}),
    KnownLayout("KONECT file", r"\A% *asym[ \t]", {}, {"directed": True, "bipartite": False}),
    KnownLayout("KONECT file", r"\A% *bip[ \t]", {}, {"directed": False, "bipartite": True}),
    KnownLayout(
        "KONECT file",
        r"\A% *(a?sym|bip)[ \t]+(?!dynamic)\S[^\n]*\ncolumn_1$",
        _KONECT_ROLES | {"weight": "column_3"},
        {},
    ),
    KnownLayout(
        "KONECT file",
        r"\A% *(a?sym|bip)[ \t]+dynamic[^\n]*\ncolumn_1$",
        _KONECT_ROLES | {"event": "column_3"},
        {},
    ),
    KnownLayout("SNAP file", r"\A[#%] *directed\b", {}, {"directed": True}),
    KnownLayout("SNAP file", r"\A[#%] *undirected\b", {}, {"directed": False}),
)


def known_facts(preamble: Sequence[str], names: Sequence[str] = ()) -> dict[str, Any]:
    """The fields of Layout that a table's format implies."""
    return {
        field: value for known in _matches(preamble, names) for field, value in known.facts.items()
    }


def known_roles(preamble: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The roles that a table's format implies. It is an error if a column for one is lacking."""
    roles = {}
    for known in _matches(preamble[:1], names):
        for role, pattern in known.roles.items():
            found = [name for name in names if re.fullmatch(pattern, name, re.IGNORECASE)]
            if not found:
                raise InputError(
                    f"is a {known.name} without {role}s, which would be its column "
                    f"{pattern.replace('[._]', '.')}; --columns says which column is which"
                )
            roles[role] = found[0]
    return roles


def implied_names(frame: pl.DataFrame) -> tuple[str, ...]:
    """The columns of a flow log in its default format, which may come without a header."""
    if frame.width != len(_FLOW_LOG_FIELDS) or frame.is_empty():
        return ()
    interface = frame[0, _FLOW_LOG_FIELDS.index("interface-id")]
    return _FLOW_LOG_FIELDS if str(interface).startswith("eni-") else ()


def _matches(preamble: Sequence[str], names: Sequence[str]) -> list[KnownLayout]:
    texts = ["\n".join([comment, *names]) for comment in preamble or [""]]
    flags = re.IGNORECASE | re.MULTILINE | re.DOTALL
    return [
        known
        for known in _KNOWN_LAYOUTS
        if any(re.search(known.signature, text, flags) for text in texts)
    ]
