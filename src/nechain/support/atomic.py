"""Output files appear whole or not at all."""

import os
import secrets
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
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
    if not given.resolve().parent.is_dir():
        raise InputError(f"{given}: the folder {given.parent} does not exist")
    with _draft_of(given) as draft, _synced(draft, given) as stream:
        yield stream


def write_together(folder: Path, contents: Mapping[str, bytes]) -> None:
    """Write files by name. None appears, nor does a new folder stay, unless all were written."""
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as drafts:
            for name, content in contents.items():
                draft = drafts.enter_context(_draft_of(folder / name))
                with _synced(draft, folder / name) as stream:
                    stream.write(content)
    except BaseException:
        with suppress(OSError):
            for each in made:
                each.rmdir()
        raise


@contextmanager
def _draft_of(given: Path) -> Iterator[Path]:
    """A name beside a file, which takes its place if the block ends without an error."""
    final = given.resolve()
    draft = final.with_name(f".{final.name[:100]}.{secrets.token_hex(4)}.part")
    try:
        yield draft
        draft.replace(final)
    except OSError as error:
        if error.filename in (None, str(draft)):
            error.filename = str(given)
        raise
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def _synced(draft: Path, given: Path) -> Iterator[BinaryIO]:
    """A new file with the permissions of the one that it will replace, on the disk once closed."""
    with draft.open("xb") as stream:
        if given.exists():
            draft.chmod(given.stat().st_mode)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())
