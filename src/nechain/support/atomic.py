"""Output files appear whole or not at all: each is written under a temporary name, then renamed."""

import errno
import os
import secrets
from collections.abc import Container, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO, cast

from nechain.support.errors import InputError
from nechain.support.terminal import escaping


@contextmanager
def atomic_write(path: str | os.PathLike[str], *, overwrite: bool = True) -> Iterator[BinaryIO]:
    """Open a file that takes the place of `path` only if the block ends without an error.

    Without `overwrite`, a file of that name is kept, even one that appears during the block.
    """
    given = Path(path)
    if given.is_dir():
        raise InputError(f"{given}: is a folder; give the name of a file to write")
    if given.exists() and not given.is_file():
        # A device or a pipe is written to, never replaced.
        with given.open("w", encoding="utf-8") as device:
            yield escaping(device) if device.isatty() else cast("BinaryIO", device.buffer)
        return
    if given.exists() and not overwrite:
        raise _already_exists(given)
    if not given.resolve().parent.is_dir():
        raise InputError(f"{given}: the folder {given.parent} does not exist")
    with _draft_of(given, overwrite=overwrite) as draft, _synced(draft, given) as stream:
        yield stream


def write_together(
    folder: Path, contents: Mapping[str, bytes], *, replaceable: Container[str]
) -> None:
    """Write files by name. None appears, nor does a new folder stay, unless all were written.

    An existing file is replaced only if its name is `replaceable`.
    """
    made = [each for each in (folder, *folder.parents) if not each.exists()]
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as drafts:
            for name, content in contents.items():
                path, overwrite = folder / name, name in replaceable
                if path.exists() and not overwrite:
                    raise _already_exists(path)
                draft = drafts.enter_context(_draft_of(path, overwrite=overwrite))
                with _synced(draft, path) as stream:
                    stream.write(content)
        for each in made:
            _sync_folder(each.parent)
    except BaseException:
        with suppress(OSError):
            for each in made:
                each.rmdir()
        raise


@contextmanager
def _draft_of(given: Path, *, overwrite: bool) -> Iterator[Path]:
    """A name beside a file, which takes its place if the block ends without an error."""
    final = given.resolve()
    # The final name may already be as long as the file system allows, so it is no part of this.
    draft = final.with_name(f".nechain-{secrets.token_hex(8)}.part")
    try:
        yield draft
        if overwrite:
            draft.replace(final)
        elif not _renamed_if_free(draft, final):
            raise _already_exists(given)
        _sync_folder(final.parent)
    except OSError as error:
        if error.filename in (None, str(draft), str(final)):
            error.filename = str(given)
        raise
    finally:
        draft.unlink(missing_ok=True)


def _renamed_if_free(draft: Path, final: Path) -> bool:
    """Rename, unless the name is taken. A hard link tests and takes the name in one operation."""
    try:
        final.hardlink_to(draft)
    except OSError:
        # The name is taken, or the file system (FAT, many network shares) has no hard links.
        try:
            final.touch(exist_ok=False)
        except FileExistsError:
            return False
        draft.replace(final)
    else:
        draft.unlink()
    return True


@contextmanager
def _synced(draft: Path, given: Path) -> Iterator[BinaryIO]:
    """A new file with the permissions of the one that it will replace, on the disk once closed."""
    with draft.open("xb") as stream:
        if given.exists():
            draft.chmod(given.stat().st_mode)
        yield stream
        stream.flush()
        os.fsync(stream.fileno())


def _sync_folder(folder: Path) -> None:
    """Put a folder's entries on the disk, so that a rename survives a loss of power."""
    try:
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)
    except OSError as error:
        # Windows, folders that cannot be listed and some network shares do not allow it.
        if error.errno not in (errno.EACCES, errno.EINVAL, errno.ENOTSUP):
            raise


def _already_exists(given: Path) -> InputError:
    return InputError(f"{given}: already exists; use --force (overwrite=True) to replace it")
