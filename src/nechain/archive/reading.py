"""`read`: any source that the formats know, or a .nec archive."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from nechain.archive.container import MAGIC, SUFFIX
from nechain.formats import files, reading
from nechain.formats.options import ReadOptions
from nechain.history.content import Kind
from nechain.history.history import History
from nechain.history.shaping import Shaping
lazy from nechain.archive.decompression import read_archive


def read(
    source: Any,
    *,
    kind: Kind | None = None,
    columns: str | Sequence[str] | Mapping[str, str] | None = None,
    directed: bool | None = None,
    **options: Any,
) -> History:
    """Read a history; the full text is set below, from that of the formats' `read`."""
    split = reading.split_options(kind=kind, columns=columns, directed=directed, **options)
    return read_shaped(source, *split)


read.__doc__ = f"""{reading.read.__doc__}
    Of a .nec archive, only the blocks that `start` and `end` need are decoded.
    """


def read_shaped(source: Any, options: ReadOptions, shaping: Shaping) -> History:
    """Read a history, and shape it."""
    if not is_archive(source):
        return shaping.apply(reading.read_history(source, options))
    if options.node_attributes is not None:
        # The table names the nodes as the archive does, so it comes before any shaping.
        return shaping.apply(reading.as_asked(read_archive(source, options, Shaping()), options))
    return reading.as_asked(read_archive(source, options, shaping), options)


def is_archive(source: Any) -> bool:
    """Whether a source is an archive's bytes, or a path with its extension or its first bytes."""
    if not isinstance(source, str | os.PathLike):
        return isinstance(source, bytes | bytearray | memoryview)
    if source != files.STANDARD_STREAM and not Path(source).is_file():
        return False
    if Path(source).suffix.lower() == SUFFIX:
        return True
    with files.open_bytes(source) as stream:
        return files.opening_bytes(stream).startswith(MAGIC)
