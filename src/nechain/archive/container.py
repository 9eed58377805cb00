"""The .nec container: magic bytes, the format version, then records under a running CRC-32."""

import zlib
from collections.abc import Iterable, Iterator
from enum import IntEnum
from typing import Annotated, BinaryIO, NamedTuple

import msgspec

from nechain.support.errors import ArchiveError, NewerVersionError, TooLargeError
from nechain.support.versions import check_version

MAGIC = b"\x89NEC"
SUFFIX = ".nec"
# Each version is a superset of the one before, so one reader decodes them all.
VERSION = 2

# The format's limits. The sizes that an archive claims are checked before memory is allocated.
RECORD_BYTES = 1 << 31
DESCRIPTION_BYTES = 1 << 28
BLOCK_STEPS = 1 << 26
ROWS = 1 << 28

type Count = Annotated[int, msgspec.Meta(ge=0, le=ROWS)]
type StepCount = Annotated[int, msgspec.Meta(ge=0, le=BLOCK_STEPS)]
type Whole = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]

_LENGTH_BYTES = 5
_CHECKSUM_BYTES = 4
_READ_SIZE = 1 << 24


class Tag(IntEnum):
    """What a record holds."""

    HEADER = ord("H")
    TABLE = ord("T")
    BLOCK = ord("B")
    FRAME = ord("F")
    END = ord("E")


class Record(NamedTuple):
    """One record, its checksum already checked."""

    tag: Tag
    body: bytes


class RecordWriter:
    """Turns records into bytes. The first carries the magic and the version before it."""

    def __init__(self) -> None:
        self._pending = MAGIC + bytes([VERSION])
        self._checksum = 0

    def pack(self, record: Record) -> bytes:
        """The record's bytes. Its checksum covers earlier records too, and so their order."""
        if len(record.body) > RECORD_BYTES:
            raise TooLargeError("a part of the archive would take over 2 GiB, the format's limit")
        packed = self._pending + bytes([record.tag]) + _pack_length(len(record.body)) + record.body
        self._pending, self._checksum = b"", zlib.crc32(packed, self._checksum)
        return packed + self._checksum.to_bytes(_CHECKSUM_BYTES, "little")


class RecordReader:
    """Reads records in order. An error leaves it unchanged, so a frame can be sent again."""

    def __init__(self) -> None:
        self._checksum = 0
        self._count = 0

    def take(self, stream: BinaryIO) -> Record:
        """The next record."""
        opening = b"" if self._count else _take_opening(stream)
        tag = _take(stream, 1)
        digits, length = _take_length(stream)
        body = _take(stream, length)
        checksum = zlib.crc32(body, zlib.crc32(opening + tag + digits, self._checksum))
        if checksum.to_bytes(_CHECKSUM_BYTES, "little") != _take(stream, _CHECKSUM_BYTES):
            raise damaged(f"the checksum of record {self._count + 1} is wrong")
        if tag[0] not in list(Tag):
            raise damaged(f"record {self._count + 1} is of no known kind")
        self._checksum, self._count = checksum, self._count + 1
        return Record(Tag(tag[0]), body)


def write_records(records: Iterable[Record], stream: BinaryIO) -> int:
    """Write a whole archive, and return its size in bytes."""
    writer = RecordWriter()
    size = sum(stream.write(writer.pack(record)) for record in records)
    return size + stream.write(writer.pack(Record(Tag.END, b"")))


def read_records(stream: BinaryIO) -> Iterator[Record]:
    """The records of a whole archive, less the one that ends it."""
    reader = RecordReader()
    while (record := reader.take(stream)).tag != Tag.END:
        yield record
    if record.body or stream.read(1):
        raise damaged("bytes follow its end")


def damaged(cause: str) -> ArchiveError:
    """The error for an archive that breaks the format."""
    return ArchiveError(f"the archive is damaged: {cause}")


def newer(unknown: str) -> NewerVersionError:
    """The error for a record that has a good checksum but uses something unknown to this reader."""
    return NewerVersionError(
        f"the archive is from a newer version, and uses {unknown}; upgrade nechain"
    )


def _take_opening(stream: BinaryIO) -> bytes:
    if any(_take(stream, 1)[0] != byte for byte in MAGIC):
        raise ArchiveError("not a nechain archive, or its first bytes are damaged")
    version = _take(stream, 1)[0]
    check_version(version, VERSION, "the archive", ArchiveError)
    return MAGIC + bytes([version])


def _pack_length(length: int) -> bytes:
    digits = bytearray()
    while length >= 128:
        digits.append(128 | length & 127)
        length >>= 7
    return bytes([*digits, length])


def _take_length(stream: BinaryIO) -> tuple[bytes, int]:
    digits = _take(stream, 1)
    while digits[-1] >= 128 and len(digits) < _LENGTH_BYTES:
        digits += _take(stream, 1)
    length = sum((digit & 127) << (7 * place) for place, digit in enumerate(digits))
    if digits[-1] >= 128 or length > RECORD_BYTES:
        raise damaged("a record claims more than the limit of 2 GiB")
    return digits, length


def _take(stream: BinaryIO, count: int) -> bytes:
    """Exactly `count` bytes, read in chunks so that a false length cannot exhaust memory."""
    pieces = []
    while count:
        piece = stream.read(min(count, _READ_SIZE))
        if not piece:
            raise ArchiveError("the archive is cut short or damaged: it ends too soon")
        pieces.append(piece)
        count -= len(piece)
    return b"".join(pieces)
