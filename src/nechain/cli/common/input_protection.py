"""The files that a command reads, none of which it may write over, even with --force."""

import os
import stat
import sys
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Any, TextIO

from nechain.support.errors import InputError
lazy from nechain.formats.files import is_incidental

type Source = str | Path | None

# In every command, a parameter with one of these names gives one or more files to read.
INPUT_PARAMETERS = (
    "data",
    "more",
    "archive",
    "history",
    "start",
    "model",
    "models",
    "against",
    "queries",
)
# And these give a file to write.
OUTPUT_PARAMETERS = ("output", "plot")


def input_files(arguments: Mapping[str, Any]) -> Iterator[Source]:
    """The files that a command's arguments name as its input, those of its `options` too."""
    for name in INPUT_PARAMETERS:
        given = arguments.get(name)
        yield from given if isinstance(given, tuple) else [given]
    if options := arguments.get("options"):
        yield from (options.node_table, options.node_attributes)
        for text in (options.nodes, options.rename):
            if text is not None and text.startswith("@"):
                yield text[1:]


def check_not_an_input(output: str | Path, inputs: Iterable[Source]) -> None:
    """Refuse an output that is one of the inputs, by any name or link. "-" is a standard stream."""
    written = _identity(output, sys.stdout)
    if written is None:
        return
    for source in filter(None, inputs):
        for file in _files_of(source):
            if _identity(file, sys.stdin) == written:
                name = "standard output" if str(output) == "-" else output
                read = "on standard input" if file == "-" else file
                raise InputError(
                    f"{name}: is the input {read}, which not even --force replaces; "
                    "write to another file"
                )


def _files_of(source: str | Path) -> Iterable[str | Path]:
    """A file itself, or the files that are read from a folder."""
    if source == "-" or not Path(source).is_dir():
        return [source]
    found = Path(source).rglob("*")
    return (file for file in found if not is_incidental(PurePosixPath(file.relative_to(source))))


def _identity(path: str | Path, standard: TextIO) -> tuple[int, int] | None:
    """The device and inode of a regular file. Writing to anything else replaces nothing."""
    with suppress(OSError, ValueError):
        status = os.fstat(standard.fileno()) if path == "-" else Path(path).stat()
        if stat.S_ISREG(status.st_mode):
            return status.st_dev, status.st_ino
    return None
