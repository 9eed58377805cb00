import json
import os
import subprocess
import sys

import pytest

import nechain as nc
from nechain.archive.blocks.block import Block
from nechain.archive.blocks.pieces import Piece
from nechain.archive.coders.structs import unpack_part
from nechain.archive.container import Tag
from tests.archive.golden.make import CASES, FOLDER, LAW_CASES, LONG_CASES, make
from tests.archive.golden.version_2 import make as version_2
from tests.archive.samples import records_of


@pytest.mark.parametrize("name", CASES)
def test_version_1_still_decodes(name, tmp_path):
    table, _, options = CASES[name]
    reading = {key: options[key] for key in options.keys() & {"kind", "directed", "multigraph"}}
    assert nc.decompress(FOLDER / f"{name}.nec") == nc.read(FOLDER / table, **reading)
    if not options.keys() & {"topology_only", "live"}:
        nc.decompress_file(FOLDER / f"{name}.nec", tmp_path / table)
        assert (tmp_path / table).read_bytes() == (FOLDER / table).read_bytes()


@pytest.mark.parametrize("name", LONG_CASES)
def test_long_histories_of_version_1_still_decode(name):
    assert nc.decompress(FOLDER / f"{name}.nec") == LONG_CASES[name][0]()


@pytest.mark.parametrize("name", LAW_CASES)
def test_histories_under_every_law_of_version_1_still_decode(name):
    # Decoding checks the digest of the content.
    assert len(nc.decompress(FOLDER / f"{name}.nec").times) == 4001


@pytest.mark.parametrize("name", version_2.CASES)
def test_version_2_still_decodes(name, tmp_path):
    table, is_kept, _ = version_2.CASES[name]
    archive = version_2.FOLDER / f"{name}.nec"
    expected = json.loads(archive.with_suffix(".json").read_text())
    assert version_2.meaning(nc.decompress(archive)) == expected
    assert range_coded(version_2.make(name)) == range_coded(archive.read_bytes())
    if is_kept:
        nc.decompress_file(archive, tmp_path / table)
        assert (tmp_path / table).read_bytes() == (version_2.FOLDER / table).read_bytes()


def range_coded(archive):
    """What our own coders wrote. A library compressor's output may vary with its version."""
    pieces = [
        unpack_part(body, Block).piece if tag == Tag.BLOCK else unpack_part(body, Piece)
        for tag, body in records_of(archive)
        if tag in (Tag.BLOCK, Tag.FRAME)
    ]
    return [(p.payload, p.digest, p.labels and p.labels.order, p.residual) for p in pieces]


@pytest.mark.parametrize("name", CASES | LONG_CASES | LAW_CASES)
def test_the_same_bytes_are_written(name):
    assert range_coded(make(name)) == range_coded((FOLDER / f"{name}.nec").read_bytes())


def test_the_compiler_makes_no_difference():
    # Compressing verifies, and so reads too. The benchmarks run the slower cases as well.
    cases = "test_the_same_bytes and (fast or counting or chain) and not long"
    command = [sys.executable, "-m", "pytest", "-q", __file__, "-k", cases]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout
