"""Damage must give one clear error. Set NECHAIN_FUZZ to the number of trials for a longer run."""

import os
import random

import msgspec
import pytest

import nechain as nc
from nechain.archive import container
from nechain.archive.coders.text import pack_bytes, unpack_bytes
from nechain.archive.container import MAGIC, Record, Tag
from tests.archive.golden.make import CASES, FOLDER
from tests.archive.samples import archive_of, records_of

TRIALS = int(os.environ.get("NECHAIN_FUZZ", "25"))
ODD_VALUES = [0, 1, -1, 2, 7, 255, 10**4, 2**31, 2**62, 2**63 - 1, -(2**63), 2**64 - 1]
ODD_VALUES += [None, True, False, 0.5, 1e300, "", "%", "x", b"", b"\xff" * 9, [], [0]]


def golden(name):
    return (FOLDER / f"{name}.nec").read_bytes()


@pytest.mark.parametrize("name", ["spells", "chain"])
def test_every_truncation_and_every_flipped_bit_is_an_error(name):
    archive = golden(name)
    for place in range(len(archive)):
        with pytest.raises(nc.ArchiveError, match="cut short"):
            nc.decompress(archive[:place])
        for bit in range(8):
            flipped = archive[:place] + bytes([archive[place] ^ 1 << bit]) + archive[place + 1 :]
            is_newer = place == len(MAGIC) and flipped[place] > container.VERSION
            with pytest.raises(nc.NewerVersionError if is_newer else nc.ArchiveError):
                nc.decompress(flipped)


def test_a_newer_version_and_other_files_get_their_own_messages(tmp_path):
    path = tmp_path / "x.nec"
    path.write_bytes(MAGIC + b"\x63" + golden("chain")[5:])
    with pytest.raises(nc.NewerVersionError, match=r"x\.nec: .*version 99.*upgrade"):
        nc.read(path)
    path.write_text("time,source,target\n1,a,b\n")
    with pytest.raises(nc.ArchiveError, match="not a nechain archive"):
        nc.read(path)
    with pytest.raises(nc.ArchiveError, match="bytes follow its end"):
        nc.decompress(golden("chain") * 2)


def test_records_out_of_place_are_errors():
    header, *rest = records_of(golden("events"))
    for records in (
        [],
        [header],
        rest,
        [header, *rest[2:]],
        [header, *rest, *rest],
        [header, rest[0]],
    ):
        with pytest.raises(nc.ArchiveError):
            nc.decompress(archive_of(records))


def test_claimed_sizes_are_held_to_the_limits():
    with pytest.raises(nc.ArchiveError, match="limit"):
        nc.decompress(MAGIC + b"\1H\xff\xff\xff\xff\x7f")
    header, block = records_of(golden("chain"))
    for field, size in ((0, container.BLOCK_STEPS + 1), (1, container.ROWS + 1)):
        fields = msgspec.msgpack.decode(block.body)
        fields[-1][field] = size
        with pytest.raises(nc.ArchiveError, match="limit"):
            nc.decompress(archive_of([header, Record(Tag.BLOCK, msgspec.msgpack.encode(fields))]))


def mutated(value, dice):
    """A structure with one of its leaves changed."""
    if isinstance(value, list | dict) and value and dice.random() < 0.97:
        key = dice.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = mutated(value[key], dice)
        return value
    if isinstance(value, bytes) and value and dice.random() < 0.9:
        place = dice.randrange(len(value))
        return value[:place] + dice.randbytes(1) + value[place + dice.choice([0, 1, 1, 1, 99]) :]
    if isinstance(value, bool):
        return not value
    if isinstance(value, int) and dice.random() < 0.6:
        return max(-(2**63), min(value + dice.choice([-2, -1, 1, 2, 30]), 2**64 - 1))
    return dice.choice(ODD_VALUES)


def mutated_description(packed, dice):
    fields = mutated(msgspec.json.decode(unpack_bytes(packed)), dice)
    return pack_bytes(msgspec.json.encode(fields))


def mutated_record(record, dice):
    if record.tag == Tag.HEADER:
        return record._replace(body=mutated_description(record.body, dice))
    fields = msgspec.msgpack.decode(record.body)
    if record.tag == Tag.BLOCK and dice.random() < 0.25:
        fields[1] = mutated_description(fields[1], dice)
    else:
        fields = mutated(fields, dice)
    return record._replace(body=msgspec.msgpack.encode(fields))


@pytest.mark.parametrize("name", CASES)
def test_damage_under_repaired_checksums_gives_an_error_or_the_same_data(name):
    records, dice = records_of(golden(name)), random.Random(name)
    history, table = nc.decompress(golden(name)), nc.decompress_table(golden(name))
    errors = 0
    for _ in range(TRIALS):
        place = dice.randrange(len(records))
        changed = [*records[:place], mutated_record(records[place], dice), *records[place + 1 :]]
        try:
            archive = archive_of(changed)
            found = nc.decompress(archive), nc.decompress_table(archive)
        except nc.ArchiveError:
            errors += 1
            continue
        # A header that is valid and under a good checksum simply describes another archive.
        assert place == 0 or (found[0] == history and found[1].equals(table))
    assert errors > TRIALS / 3
