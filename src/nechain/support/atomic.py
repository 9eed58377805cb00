"""Output files appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from nechain.support.errors import InputError


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only if the block ends without an error."""
    given = Path(path)
    if given.is_dir():
        raise InputError(f"{given}: is a folder; give the name of a file to write")
    if given.exists() and not given.is_file():
        # A device or a pipe is written to, never replaced.
        with given.open("wb") as stream:
            yield stream
        return
    if given.exists() and not overwrite:
        raise InputError(f"{given}: already exists; use --force (overwrite=True) to replace it")
    final = given.resolve()
    if not final.parent.is_dir():
        raise InputError(f"{given}: the folder {given.parent} does not exist")
    draft = final.with_name(f".{final.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        with draft.open("xb") as stream:
            if final.exists():
                draft.chmod(final.stat().st_mode)
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(final)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(given)
        raise
    finally:
        draft.unlink(missing_ok=True)
