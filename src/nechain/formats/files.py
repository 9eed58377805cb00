"""Bytes from files, folders, archives and standard input. Nothing is unpacked to disk."""

from __future__ import annotations

import bz2
import codecs
import errno
import gzip
import io
import lzma
import os
import re
import sys
import tarfile
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple, cast

from nechain.formats import limits
from nechain.support.errors import InputError, TooLargeError
from nechain.support.wording import first_line, printable

STANDARD_STREAM = "-"
ZIP_MAGIC = b"PK\x03\x04"
PARQUET_MAGIC = b"PAR1"
CODECS: dict[str, Any] = {".gz": gzip, ".bz2": bz2, ".xz": lzma}
_CODEC_MAGICS = {".gz": rb"\x1f\x8b", ".bz2": rb"BZh[1-9]1AY", ".xz": rb"\xfd7zXZ\x00"}
_TAR_MAGIC = re.compile(rb".{257}ustar(\x00|  \x00)", re.DOTALL)
_NOT_IN_LINES = re.compile(rb"(\xef\xbb\xbf)?\s*(<|\[|graph\s*\[)|PAR1|PK\x03\x04")
_DAMAGE = (
    EOFError,
    zlib.error,
    lzma.LZMAError,
    tarfile.TarError,
    zipfile.BadZipFile,
    NotImplementedError,
    UnicodeDecodeError,
)
_WORKBOOK_MEMBER = "xl/workbook.xml"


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
    """Whether a file is one that systems and publishers leave beside data."""
    hidden = any(part.startswith((".", "__MACOSX")) and part != ".." for part in path.parts)
    usual = ("readme", "license", "licence", "thumbs.db", "desktop.ini")
    return hidden or path.name.lower().startswith(usual)


def files_in(path: str | os.PathLike[str]) -> Iterator[File]:
    """Each file of a folder or an archive, or else the one file that the path names."""
    if path != STANDARD_STREAM and Path(path).is_dir():
        for found in sorted(Path(path).rglob("*")):
            inner = PurePosixPath(found.relative_to(path).as_posix())
            if found.is_file() and not is_incidental(inner):
                yield read_file(found)._replace(path=inner)
        return
    name = display_name(path)
    with open_bytes(path) as raw, reporting_damage(name):
        packed = raw if raw.seekable() else io.BytesIO(raw.read())
        size = _size(packed)
        stream = decompressed(packed, _head(packed))
        head = _head(stream)
        if _TAR_MAGIC.match(head):
            yield from _members(name, _tar_entries(stream), size)
        elif head.startswith(ZIP_MAGIC) and not _is_workbook(name, stream, size):
            yield from _members(name, _zip_entries(name, stream), size)
        else:
            data = _read_whole(name, stream, None if stream is packed else size)
            yield File(name, PurePosixPath(Path(path).name), data)


def read_file(path: str | os.PathLike[str]) -> File:
    """One file that is not an archive."""
    name = display_name(path)
    with open_bytes(path) as raw, reporting_damage(name):
        packed = raw if raw.seekable() else io.BytesIO(raw.read())
        size = _size(packed)
        stream = decompressed(packed, _head(packed))
        data = _read_whole(name, stream, None if stream is packed else size)
    return File(name, PurePosixPath(Path(path).name), data)


def open_bytes(path: str | os.PathLike[str]) -> Any:
    """Open a file, or standard input for "-", as a context manager."""
    return nullcontext(sys.stdin.buffer) if path == STANDARD_STREAM else Path(path).open("rb")


def opening_bytes(raw: io.BufferedReader) -> bytes:
    """The first bytes of a stream's content, if it can tell yet. The stream stays put."""
    start = raw.tell() if raw.seekable() else None
    packed = io.BytesIO(raw.peek(1)) if start is None else raw
    try:
        content = decompressed(packed, _head(packed))
        return cast("io.BufferedReader", content).read1(io.DEFAULT_BUFFER_SIZE)
    except (*_DAMAGE, OSError):
        return b""
    finally:
        if start is not None:
            raw.seek(start)


def is_packed(path: str | os.PathLike[str]) -> bool:
    """Whether a file is compressed."""
    with Path(path).open("rb") as raw:
        return decompressed(raw, _head(raw)) is not raw


def is_text(head: bytes) -> bool:
    """Whether these first bytes may be those of a text file."""
    return b"\0" not in head[: tarfile.BLOCKSIZE] and not head.startswith(
        (ZIP_MAGIC, PARQUET_MAGIC)
    )


def decompressed(stream: IO[bytes], head: bytes) -> IO[bytes]:
    """The stream's content, if its first bytes show that it is compressed."""
    for suffix, magic in _CODEC_MAGICS.items():
        if re.match(magic, head):
            return cast("IO[bytes]", CODECS[suffix].open(stream, "rb"))
    return stream


@contextmanager
def reporting_damage(name: str) -> Iterator[None]:
    """Turn the decompressors' many errors into one."""
    try:
        yield
    except (*_DAMAGE, OSError) as error:
        # A damaged offset makes a seek invalid; any other system error is not the file's fault.
        if getattr(error, "errno", None) not in (None, errno.EINVAL):
            raise
        raise InputError(f"{name}: is damaged or cut short ({first_line(error)})") from None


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


def line_too_long(name: str, row: int) -> TooLargeError:
    """The refusal of an overlong line."""
    return TooLargeError(
        f"{name}, row {row}: is longer than the limit of {limits.LINE_BYTES:,} bytes"
    )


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


def _read_whole(name: str, stream: IO[bytes], packed_bytes: int | None) -> bytes:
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
            _check_unpacked(name, whole.tell(), limits.UNPACKED_FILE.allowed(packed_bytes))
    return whole.getvalue()


def _check_unpacked(name: str, size: int, limit: int) -> None:
    if size > limit:
        raise TooLargeError(
            f"{name}: unpacks to more than the limit of {limit:,} bytes; "
            "if it is sound, unpack it first"
        )


def _is_workbook(name: str, stream: IO[bytes], packed_bytes: int) -> bool:
    start = stream.tell()
    with zipfile.ZipFile(stream) as archive:
        is_workbook = _WORKBOOK_MEMBER in archive.namelist()
        size = sum(entry.file_size for entry in archive.infolist())
    stream.seek(start)
    limit = limits.UNPACKED_FILE if is_workbook else limits.UNPACKED_ARCHIVE
    _check_unpacked(name, size, limit.allowed(packed_bytes))
    return is_workbook


class _Entry(NamedTuple):
    path: str
    size: int
    stream: IO[bytes] | None


def _tar_entries(stream: IO[bytes]) -> Iterator[_Entry]:
    with tarfile.open(fileobj=stream, mode="r:") as archive:
        for entry in archive:
            if entry.issym() or entry.islnk():
                yield _Entry(entry.name, 0, _linked(archive, entry))
            else:
                yield _Entry(entry.name, entry.size, archive.extractfile(entry))
    # The checksum of a compressed stream is at its very end.
    stream.read(limits.LINE_BYTES)


def _linked(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> IO[bytes] | None:
    """A link is followed only to another member: equal snapshots are often stored so."""
    try:
        return archive.extractfile(entry)
    except (KeyError, RecursionError):
        raise tarfile.ReadError(f"{entry.name} is a link to a file outside it") from None


def _zip_entries(name: str, stream: IO[bytes]) -> Iterator[_Entry]:
    with zipfile.ZipFile(stream) as archive:
        for entry in archive.infolist():
            try:
                content = None if entry.is_dir() else archive.open(entry)
            except RuntimeError:
                raise InputError(
                    f"{name}: is encrypted, or packed by an unusual method; unpack it first"
                ) from None
            yield _Entry(entry.filename, entry.file_size, content)


def _members(name: str, entries: Iterator[_Entry], packed_bytes: int) -> Iterator[File]:
    total = 0
    for count, entry in enumerate(entries, 1):
        if count > limits.ARCHIVE_MEMBERS:
            raise TooLargeError(f"{name}: has over the limit of {limits.ARCHIVE_MEMBERS:,} members")
        path = PurePosixPath(entry.path)
        member = f"{name}/{printable(str(path))}"
        _check_unpacked(member, entry.size, limits.UNPACKED_FILE.allowed(packed_bytes))
        size = entry.size
        if entry.stream is not None and not is_incidental(path):
            data = _read_member(member, entry.stream, packed_bytes)
            size = len(data)
            yield File(member, path, data)
        total += size
        _check_unpacked(name, total, limits.UNPACKED_ARCHIVE.allowed(packed_bytes))


def _read_member(name: str, stream: IO[bytes], packed_bytes: int) -> bytes:
    # Peeking, since a step back would decompress the whole archive again.
    head = cast("io.BufferedReader", stream).peek(tarfile.BLOCKSIZE)
    return _read_whole(name, decompressed(stream, head), packed_bytes)
