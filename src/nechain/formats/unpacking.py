"""Compressed streams, and the entries of tar and zip archives, read within the limits."""

import bz2
import errno
import gzip
import io
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from compression import zstd
from contextlib import contextmanager
from functools import partial
from typing import IO, Any, NamedTuple, cast

from nechain.formats import limits
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import first_line


class CompressionFormat(NamedTuple):
    """A compression format: the pattern of its first bytes, and how to open a stream through it."""

    magic: bytes
    reader: Callable[[IO[bytes]], Any]
    writer: Callable[[IO[bytes]], Any]


CODECS = {
    # By default gzip would record the temporary file's name and the time of writing.
    ".gz": CompressionFormat(
        rb"\x1f\x8b", gzip.open, lambda raw: gzip.GzipFile("", "wb", 6, raw, mtime=0)
    ),
    ".bz2": CompressionFormat(rb"BZh[1-9]1AY", bz2.open, partial(bz2.open, mode="wb")),
    ".xz": CompressionFormat(rb"\xfd7zXZ\x00", lzma.open, partial(lzma.open, mode="wb")),
    # The second pattern is a skippable frame, with which pzstd begins.
    ".zst": CompressionFormat(
        rb"\x28\xb5\x2f\xfd|[\x50-\x5f]\x2a\x4d\x18",
        zstd.open,
        partial(zstd.open, mode="wb", options={zstd.CompressionParameter.checksum_flag: 1}),
    ),
}
_NOT_IN_LINES = re.compile(rb"(\xef\xbb\xbf)?\s*(<|\[|graph\s*\[)|PAR1|PK\x03\x04")
DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    zstd.ZstdError,
    tarfile.TarError,
    zipfile.BadZipFile,
    NotImplementedError,
    UnicodeDecodeError,
)
_WORKBOOK_MEMBER = "xl/workbook.xml"


class Entry(NamedTuple):
    """A member of an archive. One that is not a file has no stream."""

    path: str
    size: int
    stream: IO[bytes] | None


def decompressed(stream: IO[bytes], head: bytes) -> IO[bytes]:
    """The stream's content, if its first bytes show that it is compressed."""
    for codec in CODECS.values():
        if re.match(codec.magic, head):
            return cast("IO[bytes]", codec.reader(stream))
    return stream


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turn the decompressors' many errors into one."""
    try:
        yield
    except (*DAMAGE, OSError) as error:
        # A damaged offset makes a seek invalid; any other system error is not the file's fault.
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise InputError(f"{name}: is damaged or cut short ({first_line(error)})") from None


def read_whole(name: str, stream: IO[bytes], packed_bytes: int | None) -> bytes:
    """Read to the end, stopping as soon as a limit is passed."""
    whole = io.BytesIO()
    in_lines = None
    open_line = 0
    while chunk := stream.read(limits.LINE_BYTES):
        if in_lines is None:
            in_lines = not _NOT_IN_LINES.match(chunk)
        line_end = b"\n" if b"\n" in chunk else b"\r"
        rest_of_line = chunk.find(line_end) if line_end in chunk else len(chunk)
        if in_lines and open_line + rest_of_line > limits.LINE_BYTES:
            raise line_too_long(name, whole.getvalue().count(b"\n") + 1)
        open_line = len(chunk) - 1 - chunk.rfind(line_end) + (line_end not in chunk) * open_line
        whole.write(chunk)
        if packed_bytes is not None:
            check_unpacked(name, whole.tell(), limits.UNPACKED_FILE.allowed(packed_bytes))
    return whole.getvalue()


def line_too_long(name: str, row: int) -> TooLargeError:
    """The refusal of an overlong line."""
    return TooLargeError(
        f"{name}, row {row}: is longer than the limit of {limits.LINE_BYTES:,} bytes"
    )


def check_unpacked(name: str, size: int, limit: int) -> None:
    """Refuse a size past its limit."""
    if size > limit:
        raise TooLargeError(
            f"{name}: unpacks to more than the limit of {limit:,} bytes; "
            "if it is sound, unpack it first"
        )


def is_workbook(name: str, stream: IO[bytes], packed_bytes: int) -> bool:
    """Whether a zip is an Excel workbook. One that declares too much content is refused."""
    start = stream.tell()
    with zipfile.ZipFile(stream) as archive:
        is_found = _WORKBOOK_MEMBER in archive.namelist()
        size = sum(entry.file_size for entry in archive.infolist())
    stream.seek(start)
    limit = limits.UNPACKED_FILE if is_found else limits.UNPACKED_ARCHIVE
    check_unpacked(name, size, limit.allowed(packed_bytes))
    return is_found


def tar_entries(stream: IO[bytes]) -> Iterator[Entry]:
    """The members of a tar, in the order stored."""
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for entry in archive:
            if entry.issym() or entry.islnk():
                yield Entry(entry.name, 0, _linked(archive, entry))
            else:
                yield Entry(entry.name, entry.size, archive.extractfile(entry))
    # The checksum of a compressed stream is at its very end.
    stream.read(limits.LINE_BYTES)


def _linked(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> IO[bytes] | None:
    """A link is followed only to another member: equal snapshots are often stored so."""
    try:
        return archive.extractfile(entry)
    except KeyError, RecursionError:
        raise tarfile.ReadError(f"{entry.name} is a link to a file outside it") from None


def zip_entries(name: str, stream: IO[bytes]) -> Iterator[Entry]:
    """The members of a zip, in the order stored."""
    with zipfile.ZipFile(stream) as archive:
        for entry in archive.infolist():
            try:
                content = None if entry.is_dir() else archive.open(entry)
            except RuntimeError:
                raise InputError(
                    f"{name}: is encrypted, or packed by an unusual method; unpack it first"
                ) from None
            yield Entry(entry.filename, entry.file_size, content)
