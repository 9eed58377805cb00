"""A write-ahead log beside a watch's state, so that a watch which is killed loses no row.

Each batch of rows is appended before it is scored, and a mark after its lines have been printed.
Saving the state empties the log. A record is its length and its CRC-32, then MessagePack.
"""

import fcntl
import io
import struct
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import msgspec
import polars as pl

from nechain.support.errors import InputError

SUFFIX = ".journal"
_PREFIX = struct.Struct("<QI")


class JournalEntry(msgspec.Struct, tag="entry"):
    """Rows in Arrow's IPC format, or None where an input begins; and changes to the memo."""

    rows: bytes | None
    memo: dict[str, Any]
    whole: bool = False

    @classmethod
    def of(cls, rows: pl.DataFrame | None, memo: dict[str, Any], whole: bool) -> JournalEntry:
        """The entry for a batch."""
        packed = None if rows is None else rows.write_ipc_stream(None, compression="lz4").getvalue()
        return cls(packed, memo, whole)

    def frame(self) -> pl.DataFrame | None:
        """The rows."""
        return None if self.rows is None else pl.read_ipc_stream(io.BytesIO(self.rows))


class _Base(msgspec.Struct, tag="base"):
    """The first record, which names the save that the entries follow."""

    save_id: str


class _Printed(msgspec.Struct, tag="printed"):
    """All that the entry before it gave has been printed."""


class Journal:
    """The log of one state file. It is locked, so that only one watch at a time uses the state."""

    def __init__(self, state: Path) -> None:
        self._path = state.with_name(state.name + SUFFIX)
        self._file = self._path.open("a+b")
        try:
            fcntl.flock(self._file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            self._file.close()
            raise InputError(f"{state}: is in use by another watch") from None
        if state.exists():
            self._path.chmod(state.stat().st_mode)  # It holds the same labels.
        self._last_entry = 0

    def entries(self, save_id: str | None) -> Iterator[tuple[JournalEntry, bool]]:
        """The entries since that save, and whether each one's lines were printed."""
        records = self._records()
        if save_id is None or next(records, None) != _Base(save_id):
            return
        entry = None
        for record in records:
            if entry is not None:
                yield entry, isinstance(record, _Printed)
            entry = record if isinstance(record, JournalEntry) else None
        if entry is not None:
            yield entry, False

    def restart(self, save_id: str) -> None:
        """Empty the log, once the state has been saved under this id."""
        self._file.truncate(0)
        self._append(_Base(save_id))

    def append(self, entry: JournalEntry) -> None:
        """Log an entry."""
        self._last_entry = self._file.seek(0, io.SEEK_END)
        self._append(entry)

    def mark_printed(self) -> None:
        """Log that the last entry's lines are out."""
        self._append(_Printed())

    def withdraw(self, *, everything: bool) -> None:
        """Remove the last entry, which was refused and would be refused at every start."""
        self._file.truncate(0 if everything else self._last_entry)

    def close(self, *, is_needed: bool) -> None:
        """Release the lock, and delete the log unless it holds what the state lacks."""
        if not is_needed or self._file.seek(0, io.SEEK_END) == 0:
            self._path.unlink(missing_ok=True)
        self._file.close()

    def _append(self, record: object) -> None:
        body = msgspec.msgpack.encode(record)
        self._file.write(_PREFIX.pack(len(body), zlib.crc32(body)) + body)
        self._file.flush()

    def _records(self) -> Iterator[JournalEntry | _Base | _Printed]:
        """The records up to the first that a crash left incomplete."""
        size = self._file.seek(0, io.SEEK_END)
        self._file.seek(0)
        decoder = msgspec.msgpack.Decoder(JournalEntry | _Base | _Printed)
        while len(prefix := self._file.read(_PREFIX.size)) == _PREFIX.size:
            length, checksum = _PREFIX.unpack(prefix)
            if not 0 < length <= size or zlib.crc32(body := self._file.read(length)) != checksum:
                return
            yield decoder.decode(body)
