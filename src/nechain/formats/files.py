"""Bytes from files, folders, archives and standard input. Nothing is unpacked to disk."""

import codecs
import io
import os
import re
import sys
import tarfile
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from nechain.formats import limits
from nechain.formats.unpacking import (
    CODECS,
    DAMAGE,
    Entry,
    check_unpacked,
    decompressed,
    is_workbook,
    read_whole,
    reporting_damage,
    tar_entries,
    zip_entries,
)
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import printable

STANDARD_STREAM = "-"
ZIP_MAGIC = b"PK\x03\x04"
PARQUET_MAGIC = b"PAR1"
_JOB_MARKER = re.compile(r"_(SUCCESS|(common_|spark_)?metadata|started_|committed_|temporary|logs)")
_TAR_MAGIC = re.compile(rb".{257}ustar(\x00|  \x00)", re.DOTALL)


class File(NamedTuple):
    """One file, decompressed. `path` is its place in its folder or archive."""

    name: str
    path: PurePosixPath
    data: bytes

    @property
    def suffix(self) -> str:
        """The extension that names its format."""
        return format_suffix(self.path)


def format_suffix(path: str | os.PathLike[str]) -> str:
    """A name's extension in lower case, under that of any compression."""
    name = PurePosixPath(os.fspath(path).lower())
    return name.with_suffix("").suffix if name.suffix in CODECS else name.suffix


def display_name(path: str | os.PathLike[str]) -> str:
    """What messages call a path."""
    return "standard input" if path == STANDARD_STREAM else printable(os.fspath(path))


def is_incidental(path: PurePosixPath) -> bool:
    """Whether a file is hidden, a README, a licence or the like, and so holds no data."""
    hidden = any(part.startswith((".", "__MACOSX")) and part != ".." for part in path.parts)
    usual = ("readme", "license", "licence", "thumbs.db", "desktop.ini")
    # What Spark and Hadoop leave in the folder of a table.
    is_marker = any(_JOB_MARKER.match(part) for part in path.parts)
    return hidden or is_marker or path.name.lower().startswith(usual)


def files_in(path: str | os.PathLike[str]) -> Iterator[File]:
    """Each file of a folder or an archive, or else the one file that the path names."""
    if path != STANDARD_STREAM and Path(path).is_dir():
        for found in sorted(Path(path).rglob("*")):
            inner = PurePosixPath(found.relative_to(path).as_posix())
            if found.is_file() and not is_incidental(inner):
                yield read_file(found)._replace(path=inner)
        return
    name = display_name(path)
    with _opened(path) as content:
        stream, size = content.stream, content.stored_bytes
        head = _head(stream)
        if _TAR_MAGIC.match(head):
            yield from _members(name, tar_entries(stream), size)
        elif head.startswith(ZIP_MAGIC) and not is_workbook(name, stream, size):
            yield from _members(name, zip_entries(name, stream), size)
        else:
            yield content.whole()


def read_file(path: str | os.PathLike[str]) -> File:
    """One file that is not an archive."""
    with _opened(path) as content:
        return content.whole()


class _OpenFile(NamedTuple):
    """A file, open for reading through any compression."""

    path: str | os.PathLike[str]
    stream: IO[bytes]
    stored_bytes: int
    is_packed: bool

    def whole(self) -> File:
        name = display_name(self.path)
        data = read_whole(name, self.stream, self.stored_bytes if self.is_packed else None)
        return File(name, PurePosixPath(Path(self.path).name), data)


@contextmanager
def _opened(path: str | os.PathLike[str]) -> Iterator[_OpenFile]:
    with open_bytes(path) as raw, reporting_damage(display_name(path)):
        stored = raw if raw.seekable() else io.BytesIO(raw.read())
        size = _size(stored)
        stream = decompressed(stored, _head(stored))
        yield _OpenFile(path, stream, size, stream is not stored)


def open_bytes(path: str | os.PathLike[str]) -> Any:
    """Open a file, or standard input for "-", as a context manager."""
    return nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else Path(path).open("rb")


def opening_bytes(raw: io.BufferedReader) -> bytes:
    """The first decompressed bytes of a stream, if enough have arrived. Nothing is consumed."""
    start = raw.tell() if raw.seekable() else None
    packed = io.BytesIO(raw.peek(1)) if start is None else raw
    try:
        content = decompressed(packed, _head(packed))
        return cast("io.BufferedReader", content).read1(io.DEFAULT_BUFFER_SIZE)
    except (*DAMAGE, OSError):
        return b""
    finally:
        if start is not None:
            raw.seek(start)


def is_packed(path: str | os.PathLike[str]) -> bool:
    """Whether a file is compressed."""
    with _opened(path) as content:
        return content.is_packed


def is_text(head: bytes) -> bool:
    """Whether these first bytes may be those of a text file."""
    return b"\0" not in head[: tarfile.BLOCKSIZE] and not head.startswith(
        (ZIP_MAGIC, PARQUET_MAGIC)
    )


def checked_text(name: str, data: bytes, first_row: int = 1) -> bytes:
    """UTF-8 text without its byte-order mark, with line feeds between its lines."""
    try:
        if not data.isascii():
            data.decode()
    except UnicodeDecodeError as error:
        row = first_row + data.count(b"\n", 0, error.start)
        raise InputError(f"{name}, row {row}: is not UTF-8 text; save the file as UTF-8") from None
    text = data.removeprefix(codecs.BOM_UTF8)
    ends_in_returns = re.match(rb"[^\r\n]*\r+[^\r\n]", text)
    return re.sub(rb"\r\n?", b"\n", text) if ends_in_returns else text


def _head(stream: IO[bytes]) -> bytes:
    start = stream.tell()
    head = stream.read(tarfile.BLOCKSIZE)
    stream.seek(start)
    return head


def _size(stream: IO[bytes]) -> int:
    start = stream.tell()
    size = stream.seek(0, io.SEEK_END) - start
    stream.seek(start)
    return size


def _members(name: str, entries: Iterator[Entry], packed_bytes: int) -> Iterator[File]:
    total = 0
    for count, entry in enumerate(entries, 1):
        if count > limits.ARCHIVE_MEMBERS:
            raise TooLargeError(f"{name}: has over the limit of {limits.ARCHIVE_MEMBERS:,} members")
        path = PurePosixPath(entry.path)
        member = f"{name}/{printable(str(path))}"
        check_unpacked(member, entry.size, limits.UNPACKED_FILE.allowed(packed_bytes))
        size = entry.size
        if entry.stream is not None and not is_incidental(path):
            data = _read_member(member, entry.stream, packed_bytes)
            size = len(data)
            yield File(member, path, data)
        total += size
        check_unpacked(name, total, limits.UNPACKED_ARCHIVE.allowed(packed_bytes))


def _read_member(name: str, stream: IO[bytes], packed_bytes: int) -> bytes:
    # Peeking, since a step back would decompress the whole archive again.
    head = cast("io.BufferedReader", stream).peek(tarfile.BLOCKSIZE)
    return read_whole(name, decompressed(stream, head), packed_bytes)
