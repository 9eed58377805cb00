"""Stray quotes: those that begin a cell of free text, and are not meant to enclose it.

Tools that write tabs or bars seldom quote anything. A parser would take such a quote to open a
cell that runs on to the next quote, and swallow the rows between.
"""

import re

import numpy as np
from numpy.typing import NDArray

from nechain.formats.columns.time_cells import TIME_LIKE

_TIME_LIKE = re.compile(TIME_LIKE.encode())
_BYTES_IN_CACHE = 1 << 16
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
    """Whether it is sure that quotes stand only round cells, and close on their own lines.

    Each byte is one bit of a mask. The bytes inside quotes are the prefix XOR of the quotes' mask.
    """
    quotes, line_ends = _mask(text, '"'), _mask(text, "\n")
    line_ends[-1] |= ~np.uint64(0) << len(text) % 64
    inside = quotes.copy()
    for shift in (1, 2, 4, 8, 16, 32):
        inside ^= inside << shift
    inside[1:] ^= -np.bitwise_xor.accumulate(inside[:-1] >> 63)
    edges = quotes | line_ends | _mask(text, separator)
    edges |= _mask(text, "\r") if b"\r" in text else 0
    follows_edge = edges << 1 | np.roll(edges, 1) >> 63
    precedes_edge = edges >> 1 | np.roll(edges, -1) << 63
    misplaced = quotes & (inside & ~follows_edge | ~inside & ~precedes_edge)
    return not (misplaced | inside & line_ends).any()


def _mask(text: bytes, character: str) -> NDArray[np.uint64]:
    """A bit for each byte, set where it is the character, and at least one spare bit at the end."""
    letters, bits = np.frombuffer(text, np.uint8), np.zeros(8 * (len(text) // 64 + 1), np.uint8)
    for start in range(0, len(letters), _BYTES_IN_CACHE):
        found = letters[start : start + _BYTES_IN_CACHE] == ord(character)
        packed = np.packbits(found, bitorder="little")
        bits[start // 8 :][: len(packed)] = packed
    return bits.view("<u8")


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
