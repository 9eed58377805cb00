"""Writing a page. An earlier report is replaced freely, and any other file only on request."""

import os
from contextlib import AbstractContextManager
from pathlib import Path
from typing import BinaryIO

from nechain.support.atomic import atomic_write

# The template begins with this.
_OPENING = b'<!doctype html>\n<html lang="en" data-generator="nechain">'


def page_writer(
    path: str | os.PathLike[str], *, overwrite: bool
) -> AbstractContextManager[BinaryIO]:
    """Open a page's file, which appears whole or not at all."""
    return atomic_write(path, overwrite=overwrite or _is_report_or_empty(Path(path)))


def _is_report_or_empty(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as stream:
        return stream.read(len(_OPENING)) in (_OPENING, b"")
