"""How a text table is laid out: its separator, its header, and what stands above them."""

import csv
import re
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import msgspec

from nechain.formats import limits
from nechain.formats.columns.roles import node_column, roles_by_name, time_roles
from nechain.formats.columns.time_cells import TIME_LIKE
from nechain.formats.tables.known_layouts import ZEEK_FIELDS, ZEEK_OPENING
from nechain.formats.tables.quotes import without_stray_quotes
from nechain.support.errors import InputError, TooLargeError

# Says which of a table's first rows is its header, if any.
type HeaderFinder = Callable[[Sequence[Sequence[str]]], int | None]

SPACES = " "
SEPARATOR_NAMES = {"\t": "tab", ";": "semicolon", ",": "comma", "|": "bar", SPACES: "space"}
_SAMPLE_LINES = 60
_SAMPLE_LINE_CHARACTERS = 100_000
_TITLE_ROWS = 30
_AGREEMENT = 0.6
_PLAIN_COMMENTS = re.compile(rb"(?:[ \t\r]*+(?:[#%](?![^\s#%])[^\n]*+)?+\n)*+")
_ZEEK_COMMENTS = re.compile(rb"(?:#[^\n]*+\n)*+")
_SAMPLE = re.compile(rb"(?:[^\n]*+\n?){%d}" % _SAMPLE_LINES)
_TIME_LIKE = re.compile(TIME_LIKE)


class Dialect(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """`names` is the header as typed, and `preamble` holds the lines above the table."""

    separator: str
    width: int
    names: tuple[str, ...] | None = None
    preamble: tuple[str, ...] = ()

    def commented_names(self) -> list[str]:
        """The names in a last comment such as "# source target time", or in Zeek's."""
        for line in self.preamble:
            if line.startswith(ZEEK_FIELDS) and len(names := line.split()[1:]) == self.width:
                return names
        comment = self.preamble[-1].lstrip("#% \t") if self.preamble else ""
        for names in (comment.split(self.separator), comment.split()):
            if len(names) == self.width and "source" in roles_by_name(names):
                return [name.strip() for name in names]
        return []


class TableStart(NamedTuple):
    """A table's dialect, and the byte and the row at which its data begins."""

    dialect: Dialect
    offset: int
    row: int


class _Record(NamedTuple):
    cells: list[str]
    first_line: int
    next_line: int


def find_dialect(
    name: str, text: bytes, *, least_width: int = 3, find_header: HeaderFinder | None = None
) -> TableStart:
    """Work out the dialect from the first lines. The header is by default that of edges."""
    is_zeek = text.startswith(ZEEK_OPENING)
    skipped = _matched(_ZEEK_COMMENTS if is_zeek else _PLAIN_COMMENTS, text, 0)
    lines = _matched(_SAMPLE, text, len(skipped)).decode().split("\n")
    if any("\0" in line for line in lines[:1]):
        raise InputError(f"{name}: is not UTF-8 text, nor another format that nechain reads")
    separator, records = _best_split(lines, least_width)
    width = _usual_width(_plain(records))
    records = [r for r in records if not is_comment(lines[r.first_line], separator, width)]
    header = None if is_zeek else (find_header or header_row)([record.cells for record in records])
    names = None
    if header is not None:
        first, after = records[header].first_line, records[header].next_line
        names = tuple(records[header].cells)
        if _has_row_names(records[header:], lines):
            names = ("", *names)
        width = len(names)
    else:
        first = after = records[0].first_line if records else len(lines) - (not lines[-1])
        width = max((len(record.cells) for record in records), default=0)
    if width > limits.COLUMNS:
        raise TooLargeError(f"{name}: has more than the limit of {limits.COLUMNS:,} columns")
    above = [*skipped.decode().split("\n")[:-1], *lines[:first]]
    offset = len(skipped) + sum(len(line.encode()) + 1 for line in lines[:after])
    dialect = Dialect(separator, width, names, tuple(line.rstrip("\r") for line in above))
    return TableStart(dialect, offset, len(above) + 1 + (names is not None))


def with_marked_rows(start: TableStart, text: bytes) -> TableStart:
    """The start of a table without a header, moved up to a comment that has the cells of a row."""
    dialect = start.dialect
    rows = [
        i
        for i, line in enumerate(dialect.preamble)
        if line.strip() and has_cells_of_row(line, dialect)
    ]
    if dialect.names is not None or not rows:
        return start
    offset = len(text) - len(text.split(b"\n", rows[0])[-1])
    dialect = msgspec.structs.replace(dialect, preamble=dialect.preamble[: rows[0]])
    return TableStart(dialect, offset, rows[0] + 1)


def _has_row_names(records: list[_Record], lines: list[str]) -> bool:
    """R's write.table begins each row with its number in quotes, and gives that column no name."""
    header, *rows = records
    return bool(rows) and all(
        len(row.cells) == len(header.cells) + 1 and lines[row.first_line].startswith(f'"{number}"')
        for number, row in enumerate(rows[:_TITLE_ROWS], 1)
    )


def is_comment(line: str, separator: str, width: int) -> bool:
    """Whether a line is a comment. A row whose first label is #tag or %50 is not."""
    line = line.strip()
    if not line.startswith(("#", "%")):
        return False
    if not re.match(r".[^\s#%]", line):
        return True
    cells = next(iter(_records([line], separator))).cells
    struck_out = separator == SPACES and _TIME_LIKE.match(cells[0][1:])
    return len(cells) != width or bool(struck_out)


def has_cells_of_row(line: str, dialect: Dialect) -> bool:
    """Whether a line has as many cells as the table, and a time where a row would have one."""
    cells = next(iter(_records([line], dialect.separator))).cells
    names = dialect.names or ()
    timed = [names.index(name) for name in time_roles(names).values()][:1]
    return len(cells) == dialect.width and _has_time([cells[i] for i in timed] or cells[1:])


def header_row(rows: Sequence[Sequence[str]]) -> int | None:
    """Which of a table's first rows holds the names of its columns, if any."""
    width = max(map(_filled, rows[-3:]), default=0)
    for index, row in enumerate(rows[:_TITLE_ROWS]):
        if index and _filled(rows[index - 1]) == len(row) == width == 2:
            break  # The rows of an edge list have begun.
        if _is_numbered_pair(row, rows[index + 1 :]):
            return index
        if _is_named(row) and (index + 1 == len(rows) or 2 * len(row) > width):
            below = [other for other in rows[index + 1 : index + 2] if len(other) != len(row)]
            # A title such as "Mail from Ann to Bob" stands above the real header.
            if not any(map(_is_named, below)) and not _is_an_edge(row, rows[index + 1 :]):
                return index
    data = next((i for i, row in enumerate(rows) if _filled(row) > 1 and _has_time(row)), 0)
    if not 0 < data <= _TITLE_ROWS or _filled(rows[data - 1]) < 2:
        return None
    # An edge list whose labels are words and numbers has no column of numbers to put a name over.
    has_numbers = 2 * sum(map(_has_time, rows[data:])) > len(rows[data:])
    return data - 1 if has_numbers and not _recurs(rows[data - 1], rows[data:]) else None


def _is_numbered_pair(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a row is such as "author1,author2", above labels that are nothing like those."""
    found = re.fullmatch(r"(\D{2,})1\n\1[2]", "\n".join(map(str.strip, row)))
    labels = [cell.strip() for other in below for cell in other] if found else []
    return bool(labels) and not any(re.fullmatch(r"\D+\d+", cell) for cell in labels)


def _is_an_edge(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    """Whether a pair of usual names, such as "client server", are labels like those below."""
    return len(row) == 2 and _recurs(row, below)


def _recurs(row: Sequence[str], below: Sequence[Sequence[str]]) -> bool:
    values = {cell.strip() for other in below for cell in other} - {""}
    return not values.isdisjoint(cell.strip() for cell in row)


def _matched(pattern: re.Pattern[bytes], text: bytes, start: int) -> bytes:
    found = pattern.match(text, start)
    return found[0] if found else b""


def _filled(row: Sequence[str]) -> int:
    return len(row) - list(map(str.strip, row)).count("")


def _has_time(row: Sequence[str]) -> bool:
    return any(map(_TIME_LIKE.match, row))


def _is_named(row: Sequence[str]) -> bool:
    # NetworkX ends the line of an edge with its attributes, such as {'weight': 3}.
    if not re.search(r"[^\W\d]", "".join(row)) or row[-1].endswith("}"):
        return False
    roles = roles_by_name(row)
    if _has_time(row):
        return {"source", "time"} <= roles.keys() and not _has_time(list(roles.values()))
    if "source" in roles:
        # "a,b" and "host1,host2" are likelier an edge than a header, unless a time is named too.
        return len(roles) > 2 or not re.search(r"(\d|(?<![a-z])a)\W*$", roles["source"].lower())
    return bool(node_column(row) and time_roles(row))


def _best_split(lines: list[str], least_width: int) -> tuple[str, list[_Record]]:
    """The first separator that gives rows of one width, enough to hold a table."""
    best: tuple[tuple[bool, ...], str, list[_Record]] | None = None
    for separator in SEPARATOR_NAMES:
        if separator != SPACES and not any(separator in line for line in lines):
            continue
        records = _records(lines, separator)
        plain = _plain(records)
        width = _usual_width(plain)
        agreeing = sum(len(record.cells) == width for record in plain)
        named = any(_is_named(r.cells) for r in plain[:_TITLE_ROWS] if len(r.cells) >= width > 1)
        merit = (
            width >= least_width and (named or agreeing >= _AGREEMENT * len(plain)),
            named,
            any(len(record.cells) > 1 for record in plain),
        )
        if merit[0] and not _mixes_spaces(separator, plain):
            return separator, records
        if best is None or merit > best[0]:
            best = merit, separator, records
    assert best is not None
    return best[1], best[2]


def _plain(records: list[_Record]) -> list[_Record]:
    """The rows that cannot be comments, if there are any."""
    return [record for record in records if not record.cells[0].startswith(("#", "%"))] or records


def _mixes_spaces(separator: str, records: list[_Record]) -> bool:
    """Whether a tab-separated row begins with two numbers that only a space divides."""
    return separator == "\t" and all(re.fullmatch(r"\d+ \d+", r.cells[0]) for r in records)


def _usual_width(records: list[_Record]) -> int:
    return _commonest(len(record.cells) for record in records)


def _commonest(widths: Iterable[int]) -> int:
    counts = Counter(widths)
    return max(counts, key=lambda width: (counts[width], width), default=0)


def _records(lines: list[str], separator: str) -> list[_Record]:
    """The rows that hold anything."""
    clipped = [line[:_SAMPLE_LINE_CHARACTERS].rstrip("\r").replace("\r", " ") for line in lines]
    if separator == SPACES:
        clipped = [line.replace("\t", " ").strip(" ") for line in clipped]
    # A quote in a comment opens nothing.
    clipped = [line.replace('"', "") if line.startswith(("# ", "% ")) else line for line in clipped]
    width = _commonest(line.count(separator) + 1 for line in clipped if line)
    clipped = (
        without_stray_quotes("\n".join(clipped).encode(), separator, width).decode().split("\n")
    )
    reader = csv.reader(
        (f"{line}\n" for line in clipped), delimiter=separator, skipinitialspace=True
    )
    records = []
    first_line = 0
    try:
        for cells in reader:
            if "".join(cells).strip():
                records.append(_Record(cells, first_line, reader.line_num))
            first_line = reader.line_num
    except csv.Error:
        pass  # An overlong cell ends the sample; the parser of the whole table will judge it.
    return records
