import errno
import os
import stat
from pathlib import Path

import pytest

from nechain import InputError
from nechain.support.atomic import atomic_write, write_together


@pytest.fixture(params=["hard links", "no hard links"])
def path(request, tmp_path, monkeypatch):
    def refuse(*_):
        raise OSError(errno.EPERM, "Operation not permitted")

    if request.param == "no hard links":
        monkeypatch.setattr(Path, "hardlink_to", refuse)
    return tmp_path / "out.csv"


def write_while_another_appears(path, overwrite):
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(b"ours")
        path.write_bytes(b"theirs")


def test_a_file_that_appears_meanwhile_is_kept_unless_overwritten(path):
    with pytest.raises(InputError, match="already exists"):
        write_while_another_appears(path, overwrite=False)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"theirs"]
    write_while_another_appears(path, overwrite=True)
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"ours"]


def test_no_file_of_a_set_appears_if_one_name_is_taken(path):
    path.write_bytes(b"theirs")
    contents = {"first": b"1", path.name: b"2", "last": b"3"}
    with pytest.raises(InputError, match="already exists"):
        write_together(path.parent, contents, replaceable=())
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"theirs"]
    write_together(path.parent, contents, replaceable=[path.name])
    assert {each.name: each.read_bytes() for each in path.parent.iterdir()} == contents


@pytest.mark.parametrize("name", ["網" * 82 + ".csv", "x" * 255, "🕸" * 63, " a\nb*"])
def test_any_legal_name_works(path, name):
    with atomic_write(path.with_name(name), overwrite=False) as stream:
        stream.write(b"whole")
    assert {each.name: each.read_bytes() for each in path.parent.iterdir()} == {name: b"whole"}


@pytest.mark.parametrize("overwrite", [False, True])
def test_the_file_is_synced_before_the_rename_and_the_folder_after(path, monkeypatch, overwrite):
    synced = []

    def note(descriptor):
        synced.append((stat.S_ISDIR(os.fstat(descriptor).st_mode), path.exists()))

    monkeypatch.setattr(os, "fsync", note)
    with atomic_write(path, overwrite=overwrite) as stream:
        stream.write(b"whole")
    assert synced == [(False, False), (True, True)]
