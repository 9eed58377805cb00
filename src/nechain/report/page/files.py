"""Writing a page. An earlier report is replaced freely, and any other file only on request."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError

# The template begins with this.
_OPENING = b'<!doctype html>\n<html lang="en" data-generator="nechain">'


@contextmanager
def page_writer(path: str | os.PathLike[str], *, overwrite: bool) -> Iterator[BinaryIO]:
    """Open a page's file, which appears whole or not at all."""
    check_replaceable(Path(path), overwrite=overwrite)
    with atomic_write(path, overwrite=overwrite or Path(path).exists()) as stream:
        yield stream
        # Another file may have taken the name while the page was made.
        check_replaceable(Path(path), overwrite=overwrite)


def check_replaceable(path: Path, *, overwrite: bool) -> None:
    """Refuse to lose a file that is neither a report nor empty."""
    if overwrite or not path.is_file():
        return
    with path.open("rb") as stream:
        if stream.read(len(_OPENING)) not in (_OPENING, b""):
            raise InputError(
                f"{path}: exists and is not a report; use --force (overwrite=True) to replace it"
            )
