"""Bytes and columns of text, through whichever of the standard compressors suits them."""

import bz2
import lzma
import zlib
from collections.abc import Callable
from typing import Protocol

import numpy as np
import polars as pl

from nechain.archive import limits
from nechain.archive.coders.dictionary import PRESET
from nechain.archive.container import damaged
from nechain.support.errors import TooLargeError

_STORED, _DEFLATE, _BZIP2, _LZMA = range(4)
_RAW_DEFLATE = -15
_LZMA_WINDOW = 1 << 23
_SAMPLE = 1 << 16
# On fewer bytes than this, bzip2 and LZMA lose to deflate by their own headers.
_SHORT = 256
# Neither byte occurs in UTF-8.
_END, _NULL = b"\xff", b"\xfe"


class _Decompressor(Protocol):
    @property
    def eof(self) -> bool: ...

    def decompress(self, data: bytes, max_length: int, /) -> bytes: ...


def _deflate(plain: bytes) -> bytes:
    compressor = zlib.compressobj(9, zlib.DEFLATED, _RAW_DEFLATE, zdict=PRESET)
    return compressor.compress(plain) + compressor.flush()


def _lzma(plain: bytes) -> bytes:
    window = min(max(len(plain), 4096), _LZMA_WINDOW)
    filters = [{"id": lzma.FILTER_LZMA2, "dict_size": window, "pb": 0}]
    return lzma.compress(plain, lzma.FORMAT_RAW, filters=filters)


_COMPRESSORS: dict[int, Callable[[bytes], bytes]] = {
    _STORED: bytes,
    _DEFLATE: _deflate,
    _BZIP2: bz2.compress,
    _LZMA: _lzma,
}
_DECOMPRESSORS: dict[int, Callable[[], _Decompressor]] = {
    _DEFLATE: lambda: zlib.decompressobj(_RAW_DEFLATE, zdict=PRESET),
    _BZIP2: bz2.BZ2Decompressor,
    _LZMA: lambda: lzma.LZMADecompressor(
        lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": _LZMA_WINDOW}]
    ),
}


def pack_bytes(plain: bytes) -> bytes:
    """A byte that names the compressor that does best on a sample, then its output."""
    if not plain:
        return b""
    if len(plain) > limits.RECORD_BYTES:
        raise TooLargeError("a column of one block holds over 2 GiB of text, the format's limit")
    start = max(len(plain) - _SAMPLE, 0) // 2
    methods = (_STORED, _DEFLATE) if len(plain) < _SHORT else _COMPRESSORS
    trials = {key: _COMPRESSORS[key](plain[start : start + _SAMPLE]) for key in methods}
    best = min(trials, key=lambda key: len(trials[key]))
    return bytes([best]) + (trials[best] if len(plain) <= _SAMPLE else _COMPRESSORS[best](plain))


def unpack_bytes(packed: bytes, limit: int = limits.RECORD_BYTES) -> bytes:
    """The bytes again. Decompression stops at the limit."""
    if not packed or packed[0] == _STORED:
        return packed[1:]
    if packed[0] not in _DECOMPRESSORS:
        raise damaged("it names an unknown compressor")
    decompressor = _DECOMPRESSORS[packed[0]]()
    try:
        plain = decompressor.decompress(packed[1:], limit + 1)
    except (zlib.error, lzma.LZMAError, OSError) as error:
        raise damaged("its text does not decompress") from error
    if len(plain) > limit or not decompressor.eof:
        raise damaged("its text is cut short, or is past the limit")
    return plain


def text_checksum(texts: pl.Series, checksum: int) -> int:
    """A CRC-32, run on over a bit for each null, and the strings with a newline between them."""
    checksum = zlib.crc32(np.packbits(texts.is_null().to_numpy()).data, checksum)
    return zlib.crc32(texts.str.join("\n").cast(pl.Binary).item(), checksum)


def pack_texts(texts: pl.Series) -> bytes:
    """Compress strings and nulls."""
    return pack_bytes(_END.join([*texts.cast(pl.Binary).fill_null(_NULL).to_list(), b""]))


def unpack_texts(packed: bytes, count: int) -> pl.Series:
    """The `count` strings and nulls again."""
    plain = unpack_bytes(packed)
    if plain.count(_END) != count:
        raise damaged("a column has the wrong number of values")
    values = [None if value == _NULL else value for value in plain.split(_END)[:count]]
    try:
        return pl.Series(values, dtype=pl.Binary).cast(pl.String)
    except pl.exceptions.PolarsError as error:
        raise damaged("its text is not UTF-8") from error
