"""The bytes of a live table: from a pipe, or from a file through its growth and its rotations.

A file is known by its content, not by its name or inode: by the bytes just before the position
that was reached. So it is found again after it has been renamed, copied or compressed.
"""

import io
import os
import queue
import re
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import IO, NamedTuple, cast

from nechain.formats import files, registry, unpacking
from nechain.formats.tables.json_rows import is_json_array
from nechain.support.errors import InputError, NechainError

# Bytes as they come, or None when none has come for a moment.
type Chunks = Iterator[bytes | None]

FINGERPRINT_BYTES = 1024
POLL_SECONDS = 0.25
# Each batch has a fixed cost, so bytes are gathered while they flow without a pause, up to this.
CHUNK_BYTES = 8 << 20
_PAUSE_SECONDS = 0.02
_READ_BYTES, _READS_AHEAD = 1 << 20, 4
_MOST_GENERATIONS = 1000


class Position(NamedTuple):
    """A place in an input: its offset, the number of the row there, and the bytes before it."""

    offset: int
    row: int
    before: bytes

    def after(self, data: bytes, rows: int = 0) -> Position:
        """The place so many bytes and rows further on."""
        before = (self.before + data[-FINGERPRINT_BYTES:])[-FINGERPRINT_BYTES:]
        return Position(self.offset + len(data), self.row + rows, before)


TOP = Position(0, 1, b"")


def is_in_lines(name: str, head: bytes) -> bool:
    """Whether a file with these first bytes can be read a row at a time."""
    found = registry.detect(files.File(name, PurePosixPath(name), head))
    is_table = found in (registry.DELIMITED, registry.JSON_LINES)
    return is_table and files.is_text(head) and not is_json_array(head)


def pipe_chunks(source: str, is_stopping: Callable[[], bool]) -> Chunks:
    """The content of standard input or a named pipe. When stopping, all that was taken is given."""
    name, waiting = files.display_name(source), queue.Queue[bytes | Exception](_READS_AHEAD)

    def read() -> None:
        try:
            with files.open_bytes(source) as given, unpacking.reporting_damage(name):
                stream = _content_of_pipe(given, name)
                while not is_stopping() and (chunk := stream.read1(_READ_BYTES)):
                    waiting.put(chunk)
            waiting.put(b"")
        except Exception as error:  # The reader of the chunks raises it.
            waiting.put(error)

    threading.Thread(target=read, daemon=True).start()
    while True:
        parts, size, deadline = list[bytes](), 0, time.monotonic() + POLL_SECONDS
        was_stopping, last = is_stopping(), None
        with suppress(queue.Empty):
            while size < CHUNK_BYTES and time.monotonic() < deadline:
                last = waiting.get(timeout=_PAUSE_SECONDS if parts else POLL_SECONDS)
                if isinstance(last, Exception) or not last:
                    break
                parts.append(last)
                size += len(last)
        yield b"".join(parts) or None
        if isinstance(last, Exception):
            raise last
        if last == b"" or (was_stopping and last is None):
            return


def _content_of_pipe(given: io.BufferedReader, name: str) -> io.BufferedReader:
    # A thread that waits in standard input's own buffer would hold its lock when Python exits.
    raw = io.FileIO(given.fileno(), closefd=False) if hasattr(given, "raw") else given
    buffered = io.BufferedReader(raw)
    stream = cast("io.BufferedReader", unpacking.decompressed(buffered, buffered.peek(1)))
    head = stream.peek(1)
    if head and not is_in_lines("", head):
        raise InputError(f"{name}: is not delimited text or JSON Lines; give the file's name")
    return stream


def files_to_read(path: Path, position: Position | None) -> list[tuple[Path, Position | None]]:
    """The files that hold all that was written after a position, and where to begin each.

    If the file has been rotated, they are the old one, any that came between, and the new one.
    """
    if position is not None and _holds(path, position):
        return [(path, position)]
    present = [(path, None)] if _has_bytes(path) else []
    if position is None:
        return [*present]
    stem = path.name.partition(".")[0] or path.name
    beside = [file for file in path.parent.iterdir() if file.name.startswith(stem) and file != path]
    beside = sorted(filter(_has_bytes, beside), key=_age_order)
    for place in reversed(range(len(beside))):
        if _holds(beside[place], position):
            later = [(file, None) for file in beside[place + 1 :] if _is_rotation(file, path)]
            return [(beside[place], position), *later, *present]
    return [*present]


def file_chunks(file: Path, start: Position | None, follows: Path | None) -> Chunks:
    """The content of a file, which may grow until another has taken the name that it `follows`."""
    with _content(file) as (stream, raw):
        reached = start or TOP
        stream.seek(reached.offset)
        is_replaced = False
        while True:
            while chunk := stream.read(CHUNK_BYTES):
                reached = reached.after(chunk)
                yield chunk
                if stream is raw and not _still_holds(raw, reached):
                    return
            if follows is None or is_replaced:
                return
            yield None
            time.sleep(POLL_SECONDS)
            if stream is raw and not _still_holds(raw, reached):
                return  # It has been truncated, and perhaps written again.
            # A writer keeps to the old file until it has begun the new one.
            with suppress(OSError):
                is_same = os.path.samestat(follows.stat(), os.fstat(raw.fileno()))
                is_replaced = not is_same and _has_bytes(follows)


@contextmanager
def _content(file: Path) -> Iterator[tuple[IO[bytes], IO[bytes]]]:
    """A file through any compression, and the file itself."""
    with file.open("rb") as raw, unpacking.reporting_damage(files.display_name(file)):
        yield unpacking.decompressed(raw, raw.peek(1)), raw


def _still_holds(raw: IO[bytes], position: Position) -> bool:
    offset, _, before = position
    return os.pread(raw.fileno(), len(before), offset - len(before)) == before


def _holds(file: Path, position: Position) -> bool:
    with suppress(OSError, NechainError), _content(file) as (stream, _):
        stream.seek(position.offset - len(position.before))
        return stream.read(len(position.before)) == position.before
    return False


def _has_bytes(file: Path) -> bool:
    with suppress(OSError):
        return file.is_file() and file.stat().st_size > 0
    return False


def _without_codec(name: str) -> str:
    return Path(name).stem if Path(name).suffix in unpacking.CODECS else name


def _is_rotation(file: Path, path: Path) -> bool:
    """Whether a name is the path's own with a number or a date: conn.log.1, conn-20240301.log."""
    stem, suffix = re.escape(path.stem), re.escape(path.suffix)
    mark = r"[._-]\d[\d._:T-]*"
    pattern = f"{stem}({suffix}{mark}|{mark}{suffix})"
    return bool(re.fullmatch(pattern, _without_codec(file.name)))


def _age_order(file: Path) -> tuple[int, int, str]:
    """The oldest first. Where the clock cannot tell, x.2 is older than x.1, and dates rise."""
    number = Path(_without_codec(file.name)).suffix[1:]
    generation = int(number) if number.isdecimal() and int(number) < _MOST_GENERATIONS else 0
    return file.stat().st_mtime_ns, -generation, file.name
