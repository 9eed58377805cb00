"""Bytes and columns of text, through whichever of deflate, bzip2 and LZMA suits them best."""

import bz2
import lzma
import zlib
from collections.abc import Callable
from typing import Protocol

import numpy as np
import polars as pl

from nechain.archive import container
from nechain.archive.container import damaged
from nechain.support.errors import TooLargeError

# Deflate's preset dictionary: the usual headers, and the default models of format version 1. It
# only shortens them, but archives cannot be read without it, so it must never change.
_PRESET = (
    b'{"chain":{"phases":[{"unbounded":true,"may_empty":true,"sizes":[1,2,"same":[0.0,"add_edge":['
    b'0.0,"remove_edge":[0.0,"attachment":{"law":"preferential","incoming":"removal":{"law":"unifo'
    b'rm"},"new_edge":"edge_removal":"returning":0.0,"rate":[1.0],"changes":'
    b'{"counting":{"listed":7,"mean_weight":16}}'
    b'{"chain":{"add":[0.5,0.0],"remove":[0.0,0.5],"q":0.5}}'
    b'{"kind":"spells","directed":true,"multigraph":true,"zoned":true,"lifetime":"sampling_interva'
    b'l":"start":"start","end":"end","weight":"weight"},"kind":"snapshots","time_format":"iso","di'
    b'alect":null}}'
    b'{"kind":"contacts","directed":true,"table":{"names":["column_1","column_2","column_3","colum'
    b'n_4"],"layout":{"roles":{"time":"column_1","source":"column_2","target":"column_3"},"kind":"'
    b'contacts","time_format":"number","guarded":true},"dialect":{"separator":" ","width":3,"names'
    b'":null,"preamble":[]}}}'
    b'{"kind":"events","directed":false,"table":{"names":["time","event","source","target","direct'
    b'ed"],"layout":{"roles":{"time":"time","source":"source","target":"target","event":"event"},"'
    b'kind":"events","directed":false,"time_format":"number","guarded":true,"markers":["directed"]'
    b'},"dialect":{"separator":",","width":3,"names":["time","source","target"],"preamble":[]}}}'
    b'{"adaptive":{"stream":"messages","grid":null,"interval":1,"day":86400,"learn_until":null,"me'
    b'ssages":{"node_features":["age","pending","minutes","recent","replies","count","openings","l'
    b'ately"],"pair_features":["age","unanswered","count","recent","lately","replies","mean_age","'
    b'minutes"],"context":0,"baskets":0,"patience":0,"numbers":{"hidden":0,"rate":0.02,"final_rate'
    b'":0.0005,"patience":100,"batch":8,"negligible":1.0},"members":{"hidden":0,"rate":0.02,"final'
    b'_rate":0.0005,"patience":100,"batch":8,"negligible":1.0},"pool":{"hidden":0,"rate":0.02,"fin'
    b'al_rate":0.0005,"patience":100,"batch":8,"negligible":1.0},"coding":{"sources":1,"targets":1'
    b',"partners":2,"growth":0,"renewals":0,"decoys":0,"choices":{"hidden":0,"rate":0.02,"final_ra'
    b'te":0.0005,"patience":100,"batch":8,"negligible":1.0},"regulars":0},"predicting":{"sources":'
    b'48,"targets":16,"partners":12,"growth":0,"renewals":5,"decoys":8,"choices":{"hidden":32,"rat'
    b'e":0.008,"final_rate":0.0005,"patience":100,"batch":4,"negligible":0.03},"regulars":200}},"s'
    b'amples":{"features":["history"],"hidden":0,"doubt":0.008,"drift":0.0,"early_drift":0.006,"hi'
    b'dden_gain":2.5,"negligible":0.5,"stride":16,"settling":1000,"numbers":{"hidden":0,"rate":0.0'
    b'2,"final_rate":0.0005,"patience":100,"batch":4,"negligible":0.03},"pair_horizon":1,"node_hor'
    b'izon":0,"least_chance":0.0003,"quiet_chance":0.003,"quiet_ticks":0,"sweep_ratio":0,"former_c'
    b'andidates":3,"fan":0,"recent_candidates":0,"sweep_candidates":0,"census":0},"states":{"featu'
    b'res":["history"],"hidden":0,"doubt":0.008,"drift":0.0,"early_drift":0.006,"hidden_gain":2.5,'
    b'"negligible":0.5,"stride":16,"settling":1000,"numbers":{"hidden":0,"rate":0.02,"final_rate":'
    b'0.0005,"patience":100,"batch":4,"negligible":0.03},"pair_horizon":16,"node_horizon":0,"least'
    b'_chance":0.01,"quiet_chance":0.003,"quiet_ticks":0,"sweep_ratio":512,"former_candidates":3,"'
    b'fan":0,"recent_candidates":0,"sweep_candidates":0,"census":0}}}'
    b'{"adaptive":{"stream":"states","grid":null,"interval":1,"day":0,'
    b'{"adaptive":{"stream":"samples","grid":null,"interval":1,"day":4320,"learn_until":null,"mess'
    b'ages":{"node_features":["age","pending","minutes","recent","replies","sessions","openings","'
    b'partners"],"pair_features":["age","unanswered","count","recent","lately","replies","mean_age'
    b'","minutes"],"context":2,"baskets":5,"patience":12,"numbers":{"hidden":16,"rate":0.005,"fina'
    b'l_rate":0.0005,"patience":100,"batch":4,"negligible":0.2},"members":{"hidden":16,"rate":0.02'
    b',"final_rate":0.0005,"patience":100,"batch":16,"negligible":0.2},"pool":{"hidden":16,"rate":'
    b'0.005,"final_rate":0.001,"patience":100,"batch":4,"negligible":0.03},"coding":{"sources":28,'
    b'"targets":5,"partners":20,"growth":1,"renewals":3,"decoys":1,"choices":{"hidden":16,"rate":0'
    b'.008,"final_rate":0.0005,"patience":100,"batch":8,"negligible":0.2},"regulars":0},"predictin'
    b'g":{"sources":48,"targets":16,"partners":12,"growth":0,"renewals":5,"decoys":8,"choices":{"h'
    b'idden":32,"rate":0.008,"final_rate":0.0005,"patience":100,"batch":4,"negligible":0.03},"regu'
    b'lars":200}},"samples":{"features":["history","ends","surroundings"],"hidden":32,"doubt":0.01'
    b'1,"drift":0.0,"early_drift":0.008,"hidden_gain":2.8,"negligible":0.2,"stride":32,"settling":'
    b'1000,"numbers":{"hidden":16,"rate":0.02,"final_rate":0.0005,"patience":100,"batch":4,"neglig'
    b'ible":0.03},"pair_horizon":256,"node_horizon":128,"least_chance":0.0003,"quiet_chance":0.003'
    b',"quiet_ticks":8,"sweep_ratio":0,"former_candidates":16,"fan":3,"recent_candidates":4,"sweep'
    b'_candidates":0,"census":512},"states":{"features":["history","ends","surroundings","cohorts"'
    b'],"hidden":32,"doubt":0.008,"drift":1e-6,"early_drift":0.006,"hidden_gain":2.5,"negligible":'
    b'0.1,"stride":16,"settling":1000,"numbers":{"hidden":16,"rate":0.02,"final_rate":0.0005,"pati'
    b'ence":100,"batch":4,"negligible":0.03},"pair_horizon":64,"node_horizon":16,"least_chance":0.'
    b'001,"quiet_chance":0.01,"quiet_ticks":8,"sweep_ratio":512,"former_candidates":16,"fan":3,"re'
    b'cent_candidates":4,"sweep_candidates":128,"census":1024}}}'
    b'{"kind":"snapshots","directed":false}'
    b'{"kind":"events","directed":false,"seed":1}'
    b'{"kind":"contacts","directed":true}'
)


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
    compressor = zlib.compressobj(9, zlib.DEFLATED, _RAW_DEFLATE, zdict=_PRESET)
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
    _DEFLATE: lambda: zlib.decompressobj(_RAW_DEFLATE, zdict=_PRESET),
    _BZIP2: bz2.BZ2Decompressor,
    _LZMA: lambda: lzma.LZMADecompressor(
        lzma.FORMAT_RAW, filters=[{"id": lzma.FILTER_LZMA2, "dict_size": _LZMA_WINDOW}]
    ),
}


def pack_bytes(plain: bytes) -> bytes:
    """A byte that names the compressor that does best on a sample, then its output."""
    if not plain:
        return b""
    if len(plain) > container.RECORD_BYTES:
        raise TooLargeError("a column of one block holds over 2 GiB of text, the format's limit")
    start = max(len(plain) - _SAMPLE, 0) // 2
    methods = (_STORED, _DEFLATE) if len(plain) < _SHORT else _COMPRESSORS
    trials = {key: _COMPRESSORS[key](plain[start : start + _SAMPLE]) for key in methods}
    best = min(trials, key=lambda key: len(trials[key]))
    return bytes([best]) + (trials[best] if len(plain) <= _SAMPLE else _COMPRESSORS[best](plain))


def unpack_bytes(packed: bytes, limit: int = container.RECORD_BYTES) -> bytes:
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
    """Continue a CRC-32 over a bitmap of the nulls, then the strings joined by newlines."""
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
