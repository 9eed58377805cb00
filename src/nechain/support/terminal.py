"""Output to a terminal, in which control characters from users' data are shown as text."""

import codecs
import io
import sys
from collections.abc import Buffer, Iterator
from contextlib import contextmanager, redirect_stdout
from typing import Any, BinaryIO, TextIO, cast

from nechain.support.wording import printable_lines


class _EscapingWriter(io.BufferedIOBase):
    """Takes UTF-8, and passes it on to a terminal with its control characters spelt out."""

    def __init__(self, terminal: TextIO) -> None:
        self._terminal = terminal
        # A character may be split between two writes.
        self._decoder = codecs.getincrementaldecoder("utf-8")("backslashreplace")

    def write(self, data: Buffer) -> int:
        content = bytes(data)
        self._terminal.write(printable_lines(self._decoder.decode(content)))
        self._terminal.flush()
        return len(content)

    def writable(self) -> bool:
        return True

    def isatty(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._terminal.fileno()


def escaping(terminal: TextIO) -> BinaryIO:
    """A binary stream whose content cannot steer the terminal that it is shown on."""
    return cast("BinaryIO", _EscapingWriter(terminal))


@contextmanager
def escaping_stdout() -> Iterator[None]:
    """Escape all that a block writes to standard output, if that is a terminal."""
    if not sys.stdout.isatty():
        yield
        return
    writer: Any = escaping(sys.stdout)
    with redirect_stdout(
        io.TextIOWrapper(writer, "utf-8", "backslashreplace", "\n", write_through=True)
    ):
        yield
