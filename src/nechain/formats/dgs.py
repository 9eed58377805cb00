"""GraphStream's DGS: a line for each event, in steps.

In GraphStream's parser, a backslash in a string escapes the string's own quote and nothing else.
"""

import re
from collections import defaultdict
from itertools import chain, islice
from typing import BinaryIO

import numpy as np
import polars as pl

from nechain.formats.columns.time_cells import NUMBERS, as_times
from nechain.formats.files import File, checked_text
from nechain.formats.options import ReadOptions, first_given
from nechain.formats.source import Built, RowPlaces, naming
from nechain.history.content import KINDS
from nechain.history.events import ADD_EDGE, ADD_NODE, REMOVE_EDGE
from nechain.history.history import History
from nechain.history.times import is_dated
from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted

_MAGIC = re.compile(rb"(\xef\xbb\xbf)?\s*DGS00[34]\s")
_OTHER_TOKENS = r"""|#.*|[<>=:]|[^\s<>=:"'#]+|["']"""
_TOKEN = re.compile(r"""(?:"(?:\\"|[^"])*+"|'(?:\\'|[^'])*+')""" + _OTHER_TOKENS)
_DOUBLING_TOKEN = re.compile(r"""(?:"(?:[^"\\]|\\.)*+")""" + _OTHER_TOKENS)
_PUNCTUATION = re.compile(r"""["'#<>=:]""")
# The graph attributes in which nechain's own files keep what DGS has no place for.
_OWN = "nechain."
_ARROWS = ("<", ">")
_IDS = {"an": 1, "dn": 1, "cn": 1, "ae": 3, "de": 1, "ce": 1, "st": 1, "cg": 0, "cl": 0}
_HEADER = re.compile(r"""\s*("[^"]*"|\S+)\s+\d+\s+\d+\s*(#.*)?""")
# The header of files from nechain's first release, which doubled each backslash.
_DOUBLING_HEADER = "nechain 0 0"


def is_dgs(file: File) -> bool:
    """Whether a file is DGS."""
    return file.suffix == ".dgs" or _MAGIC.match(file.data) is not None


class _Stream:
    """Turns DGS events, which name edges by id, into rows that name them by their ends."""

    def __init__(self, options: ReadOptions) -> None:
        self._options = options
        self.rows: list[tuple[int, str, str | None, str | None, int]] = []
        self.times: list[str] = []
        self.time_lines: list[int] = []
        self.directions: set[bool] = set()
        self.attributes: set[str] = set()
        self.own: dict[str, str] = {}
        self.line = 0
        self.doubles_backslashes = False
        self._edges: dict[str, tuple[str, str]] = {}
        self._ids: defaultdict[tuple[str, str], set[str]] = defaultdict(set)
        self._nodes: dict[str, set[str]] = {}

    @property
    def multigraph(self) -> bool:
        return bool(first_given(self._options.multigraph, self.own.get("multigraph") == "true"))

    def take(self, tokens: list[str]) -> None:
        command, *rest = tokens
        command = command.lower()
        arrow = rest.pop(2) if command == "ae" and len(rest) > 2 and rest[2] in _ARROWS else None
        if command not in _IDS:
            raise InputError(f"{quoted(command)} is not a DGS event")
        ids = [self._unquoted(token) for token in rest[: _IDS[command]]]
        if len(ids) < _IDS[command] or not all(ids):
            raise InputError(f"{command} lacks an id or a value")
        self._note_attributes(command, rest[len(ids) :])
        if command == "st":
            self.times.append(ids[0])
            self.time_lines.append(self.line)
            self._add("tick")
        elif command == "ae":
            self._add_edge(ids[0], (ids[2], ids[1]) if arrow == "<" else (ids[1], ids[2]), arrow)
        elif command == "de":
            self._remove_edge(ids[0])
        elif command == "an":
            self._nodes.setdefault(ids[0], set())
            self._add("add_node", ids[0])
        elif command in ("dn", "cl"):
            for node in ids or list(self._nodes):
                self._remove_node(node)

    def _add(self, event: str, source: str | None = None, target: str | None = None) -> None:
        # What comes before the first step takes that step's time.
        self.rows.append((max(len(self.times) - 1, 0), event, source, target, self.line))

    def _add_edge(self, edge: str, ends: tuple[str, str], arrow: str | None) -> None:
        self.directions.add(arrow is not None)
        is_ordered = arrow is not None and self._options.directed is not False
        pair = ends if is_ordered else (min(ends), max(ends))
        if self._edges.setdefault(edge, pair) != pair:
            raise InputError(f"the id {quoted(edge)} is in use by another edge")
        for node in ends:
            self._nodes.setdefault(node, set()).add(edge)
        parallel = self._ids[pair]
        # A second id for a pair is no contradiction: the pair lasts until its last id goes.
        if edge in parallel or not parallel or self.multigraph:
            self._add("add_edge", *ends)
        parallel.add(edge)

    def _remove_edge(self, edge: str) -> None:
        if edge not in self._edges:
            # There are no ends to name, so name some that the history will count as absent.
            self._add("remove_edge", "the edge with the id", edge)
            return
        pair = self._forget(edge)
        if pair not in self._ids or self.multigraph:
            self._add("remove_edge", *pair)

    def _remove_node(self, node: str) -> None:
        for edge in list(self._nodes.get(node, ())):
            self._forget(edge)
        self._nodes.pop(node, None)
        self._add("remove_node", node)

    def _forget(self, edge: str) -> tuple[str, str]:
        pair = self._edges.pop(edge)
        for node in pair:
            self._nodes[node].discard(edge)
        self._ids[pair].discard(edge)
        if not self._ids[pair]:
            del self._ids[pair]
        return pair

    def _unquoted(self, token: str) -> str:
        if not token.startswith(('"', "'")):
            return token
        if self.doubles_backslashes:
            return re.sub(r"\\(.)", r"\1", token[1:-1])
        return token[1:-1].replace("\\" + token[0], token[0])

    def _note_attributes(self, command: str, tokens: list[str]) -> None:
        for place, token in enumerate(tokens):
            follows_sign = place > 0 and tokens[place - 1] in ("=", ":")
            if follows_sign or token in ("=", ":") or not re.match(r"""[+-]?["']?[^\W\d]""", token):
                continue
            name = self._unquoted(token.lstrip("+-"))
            if command == "cg" and name.startswith(_OWN) and place + 2 < len(tokens):
                self.own[name.removeprefix(_OWN)] = self._unquoted(tokens[place + 2])
            else:
                self.attributes.add(name)


def read_dgs(file: File, options: ReadOptions) -> Built:
    """The history in a DGS file. Its edges are undirected unless they have arrows."""
    options.require_kind(file.name, "events")
    if options.min_weight is not None:
        raise InputError(f"{file.name}: --min-weight does not apply to DGS")
    stream = _read_stream(file, options)
    if not stream.rows:
        raise InputError(f"{file.name}: holds no events")
    places = RowPlaces(file.name, 0, pl.Series(stream.time_lines))
    times = as_times(pl.Series(stream.times or ["0"]), options.time_format or NUMBERS, places)
    schema = {"time": pl.UInt32, "event": pl.String, "source": pl.String, "target": pl.String}
    frame = pl.DataFrame(stream.rows, schema=schema | {"row": pl.UInt32}, orient="row")
    frame = frame.with_columns(time=times.gather(frame["time"]))
    stated = {"true": True, "false": False}.get(stream.own.get("directed", ""))
    directed = first_given(options.direction(file.name, stream.directions), stated, False)
    kind = stream.own.get("kind")
    with naming(file.name):
        history = History.from_frame(
            frame,
            kind=kind if kind in KINDS else "events",
            directed=directed,
            multigraph=stream.multigraph,
            strict=options.strict,
        )
    omitted = (f"the attributes {listed(sorted(stream.attributes))}",) if stream.attributes else ()
    return Built(file.name, history, "DGS", omitted)


def _read_stream(file: File, options: ReadOptions) -> _Stream:
    if not _MAGIC.match(file.data):
        raise InputError(f"{file.name}: does not begin with DGS003 or DGS004")
    stream = _Stream(options)
    lines = enumerate(checked_text(file.name, file.data).decode().split("\n"), 1)
    filled = ((number, line) for number, line in lines if line.strip())
    magic_line, _ = next(filled)
    number, header = next(filled, (0, ""))
    stream.doubles_backslashes = header.strip() == _DOUBLING_HEADER
    pattern = _DOUBLING_TOKEN if stream.doubles_backslashes else _TOKEN
    # The second line names the graph and may hold anything, but it may also be blank or missing.
    is_event = number > magic_line + 1 or header.lower().partition(" ")[0] in _IDS
    first = [(number, header)] if is_event and not _HEADER.fullmatch(header) else []
    try:
        for stream.line, line in chain(first, filled):
            if tokens := _tokens(line, pattern):
                stream.take(tokens)
    except InputError as error:
        raise InputError(f"{file.name}, row {stream.line}: {error}") from None
    return stream


def _tokens(line: str, pattern: re.Pattern[str]) -> list[str]:
    if not _PUNCTUATION.search(line):
        return line.split()
    tokens = [token for token in pattern.findall(line) if not token.startswith("#")]
    if '"' in tokens or "'" in tokens:
        raise InputError("a quote is never closed")
    return tokens


def write_dgs(history: History, out: BinaryIO) -> None:
    """Write a history's topology. Facts that DGS has no place for become graph attributes."""
    history = history.topology()
    if history.has_contacts or is_dated(history.times):
        what = "contacts" if history.has_contacts else "dates"
        raise InputError(f"DGS cannot hold {what}; write GEXF or a table instead")
    facts = {"kind": history.kind, "directed": history.directed, "multigraph": history.multigraph}
    lines = ["DGS004", "history 0 0"]
    lines += [f'cg "{_OWN}{name}"="{str(value).lower()}"' for name, value in facts.items()]
    labels = [_quoted(label) for label in history.labels.cast(pl.String)]
    arrow = " > " if history.directed else " "
    # The ids of the live edges of each pair. Ids that left with a node stay, below any later ones.
    live: defaultdict[tuple[int, int], list[int]] = defaultdict(list)
    table = history.table
    events = enumerate(zip(*(column.tolist() for column in table[1:]), strict=True))
    for time, size in zip(history.times.tolist(), np.diff(table.offsets).tolist(), strict=True):
        stamp = np.format_float_positional(time, trim="0") if isinstance(time, float) else time
        lines.append(f"st {stamp}")
        for row, (event, source, target) in islice(events, size):
            pair = (source, target) if history.directed or source < target else (target, source)
            if event == ADD_EDGE:
                live[pair].append(row)
                lines.append(f'ae "{row}" {labels[source]}{arrow}{labels[target]}')
            elif event == REMOVE_EDGE:
                lines.append(f'de "{live[pair].pop()}"')
            else:
                lines.append(f"{'an' if event == ADD_NODE else 'dn'} {labels[source]}")
        out.write(("\n".join(lines) + "\n").encode())
        lines.clear()


def _quoted(label: str) -> str:
    if "\n" in label or "\r" in label:
        raise InputError(f"DGS cannot hold the line break in the label {quoted(label)}")
    if label.endswith("\\"):
        raise InputError(f"DGS cannot hold the backslash that ends the label {quoted(label)}")
    return '"' + label.replace('"', '\\"') + '"'
