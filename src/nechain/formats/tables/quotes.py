"""Stray quotes: those that begin a cell of free text, and are not meant to enclose it.

Tools that write tabs or bars seldom quote anything. A parser would take such a quote to open a
cell that runs on to the next quote, and swallow the rows between.
"""

import re

import polars as pl

from nechain.formats.columns.time_cells import TIME_LIKE

_TIME_LIKE = re.compile(TIME_LIKE.encode())
_UNQUOTED_SEPARATORS = b"\t|"


def without_stray_quotes(text: bytes, separator: str, width: int) -> bytes:
    """The text with each cell that begins with a stray quote properly quoted. Lines stay."""
    if b'"' not in text or _is_tidy(text, separator):
        return text
    mark = separator.encode()
    edge = re.escape(mark)
    # Runs past every cell that is well quoted within its line, up to one that is not.
    tidy = re.compile(
        rb'(?:[^"]++|(?<=[^\n%b])"|"(?:[^"\n]++|"")*+"(?=[ \r]*(?:[\n%b]|\Z)))*+' % (edge, edge)
    )
    enclosed = re.compile(rb'"(?:[^"]++|"")*+"(?=[ \r]*(?:[\n%b]|\Z))' % edge)
    bare = re.compile(rb"[^\r\n%b]*" % edge)
    parts, copied, place = [], 0, 0
    while (start := _end_of(tidy, text, place)) < len(text):
        stop = _end_of(enclosed, text, start)
        if _is_stray(text, start, stop, mark, width):
            copy_from, copied = copied, _end_of(bare, text, start)
            parts += [text[copy_from:start], b'"%b"' % text[start:copied].replace(b'"', b'""')]
            place = copied
        else:
            place = max(stop, start + 1)
    return b"".join([*parts, text[copied:]]) if parts else text


def _is_tidy(text: bytes, separator: str) -> bool:
    """Whether every quoted cell closes on its own line. Polars' engine tells that much faster."""
    cell = rf'(?:"(?:[^"\n]|"")*"[ \r]*|[^"\n{separator}][^\n{separator}]*)?'
    return pl.Series([text.decode()]).str.contains(rf"\A(?:{cell}[\n{separator}])*{cell}\z").all()


def _end_of(pattern: re.Pattern[bytes], text: bytes, start: int) -> int:
    found = pattern.match(text, start)
    return found.end() if found else start


def _is_stray(text: bytes, start: int, stop: int, separator: bytes, width: int) -> bool:
    """Whether the lines that a quoted cell would cover are each a whole row by themselves.

    A cell that is never closed has `stop` at `start`. Between commas, that is left as an error.
    """
    seldom_quotes = separator in _UNQUOTED_SEPARATORS
    if stop == start and not seldom_quotes:
        return False
    end = text.find(b"\n", stop)
    lines = text[text.rfind(b"\n", 0, start) + 1 : end if end >= 0 else None].split(b"\n")
    first, *later = (line.split(separator) for line in lines if line.strip())
    if len(first) < width or (seldom_quotes and len(first) > width):
        return False
    timed = [place for place, cell in enumerate(first[:width]) if _TIME_LIKE.match(cell)]
    are_rows = [
        len(cells) >= width and any(_TIME_LIKE.match(cells[place]) for place in timed)
        for cells in later
    ]
    return (not later or any(are_rows)) if seldom_quotes else all(are_rows)
