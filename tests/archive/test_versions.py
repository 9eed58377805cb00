"""The formats can change: nothing stored is orphaned, and nothing newer is called damaged."""

import shutil
from pathlib import Path

import msgspec
import polars as pl
import pytest

import nechain as nc
from nechain.archive import container
from nechain.archive.blocks import codecs
from nechain.archive.blocks.block import Block
from nechain.archive.coders.structs import unpack_description, unpack_part
from nechain.archive.coders.text import pack_bytes, unpack_bytes
from nechain.archive.container import MAGIC, Tag
from nechain.archive.header import Header
from nechain.inference.watch import state_file
from nechain.models.adaptive import version_1
from nechain.models.adaptive.counting import Counting
from nechain.models.adaptive.messages.settings import MessageSettings
from nechain.models.adaptive.ticks.settings import TickSettings
from tests.archive.golden.make import FOLDER, make
from tests.archive.samples import archive_of, random_frame, records_of

FRAME = random_frame(1, 40)


class LaterCounting(Counting, frozen=True):
    listed: int = 2


class LaterAdaptive(nc.Adaptive, frozen=True, kw_only=True):
    messages: MessageSettings = nc.Adaptive.fast().messages
    samples: TickSettings = nc.Adaptive.fast().samples


def codecs_of(archive):
    blocks = [unpack_part(body, Block) for tag, body in records_of(archive) if tag == Tag.BLOCK]
    return [block.named.codec and codecs.CODECS[block.named.codec][:2] for block in blocks]


def edited(packed, edit):
    """A description, after `edit` has changed its JSON in place."""
    fields = msgspec.json.decode(unpack_bytes(packed))
    edit(fields)
    return pack_bytes(msgspec.json.encode(fields))


def with_last_block(archive, edit):
    *others, block = records_of(archive)
    fields = msgspec.msgpack.decode(block.body)
    edit(fields)
    return archive_of([*others, block._replace(body=msgspec.msgpack.encode(fields))])


def with_model(archive, edit):
    return with_last_block(archive, lambda fields: fields.__setitem__(1, edited(fields[1], edit)))


def test_raising_the_archive_version_orphans_nothing(monkeypatch):
    current = nc.compress(FRAME, fast=True)
    assert current[len(MAGIC)] == container.VERSION == 2
    monkeypatch.setattr(container, "VERSION", 3)
    assert nc.decompress_table(current).equals(FRAME)
    assert nc.decompress(FOLDER / "messages.nec") == nc.read(FOLDER / "messages.csv")
    future = nc.compress(FRAME, fast=True)
    monkeypatch.undo()
    with pytest.raises(nc.NewerVersionError, match="version 3"):
        nc.decompress(future)


def test_raising_the_state_version_orphans_nothing(monkeypatch, tmp_path):
    watch = nc.Watch()
    watch.memo["mark"] = 7
    watch.save(tmp_path / "current")
    monkeypatch.setattr(state_file, "VERSION", state_file.VERSION + 1)
    assert nc.Watch.load(tmp_path / "current").memo == {"mark": 7}
    assert nc.Watch.load(next(Path(__file__).parents[1].rglob("contacts.state"))).end is not None
    watch.save(tmp_path / "future")
    monkeypatch.undo()
    with pytest.raises(nc.NewerVersionError, match=r"future: .*version 3.*upgrade"):
        nc.Watch.load(tmp_path / "future")


@pytest.mark.parametrize(
    ("case", "codec"),
    [
        ("messages-fast", "messages"),
        ("samples-fast", "ticks"),
        ("messages-counting", "counting"),
        ("chain", "chain"),
    ],
)
def test_a_block_names_its_codec(case, codec):
    assert codecs_of(make(case)) == [(codec, 1)]


def test_a_new_version_of_a_codec_leaves_old_blocks_to_the_old_one(monkeypatch):
    def start(model, context):
        return codecs.CODECS[3].start(msgspec.structs.replace(model, listed=2), context)

    current = nc.compress(FRAME, fast=True)
    monkeypatch.setitem(codecs.CODECS, 99, codecs.Codec("counting", 2, start))
    future = nc.compress(FRAME, fast=True)
    assert codecs_of(future) == [("counting", 2)]
    assert nc.decompress(future) == nc.decompress(current) == nc.read(FRAME)
    assert nc.decompress(FOLDER / "messages-counting.nec") == nc.read(FOLDER / "messages.csv")
    monkeypatch.undo()
    with pytest.raises(nc.NewerVersionError, match="codec 99"):
        nc.decompress(future)


def test_the_id_of_another_codec_is_damage():
    archive = with_last_block(nc.compress(FRAME, fast=True), lambda f: f[-1].update(codec=4))
    with pytest.raises(nc.ArchiveError, match="another codec"):
        nc.decompress(archive)


@pytest.mark.parametrize("place", [[], ["table"]])
def test_an_unknown_field_of_the_header_is_from_a_newer_version(place):
    def add_field(fields):
        for key in place:
            fields = fields[key]
        fields["colour"] = 1

    header, *rest = records_of((FOLDER / "messages.nec").read_bytes())
    with pytest.raises(nc.NewerVersionError, match=r"newer version.*`colour`"):
        nc.decompress(archive_of([header._replace(body=edited(header.body, add_field)), *rest]))


def test_an_unknown_field_of_a_block_or_its_model_is_from_a_newer_version():
    archive = nc.compress(FRAME, fast=True)
    for changed in (
        with_last_block(archive, lambda fields: fields[-1].update(weights=b"1")),
        with_last_block(archive, lambda fields: fields[3].extend([None, None, {"types": 1}])),
        with_model(archive, lambda model: model["counting"].update(depth=1)),
    ):
        with pytest.raises(nc.NewerVersionError, match="newer version"):
            nc.decompress(changed)


@pytest.mark.parametrize("name", ["messages", "samples", "counting"])
def test_changing_a_user_default_orphans_nothing(name, monkeypatch):
    def omit_settings(description):
        if name == "counting":
            description["counting"].clear()
        else:
            del description["adaptive"][name]

    model = Counting() if name == "counting" else nc.Adaptive(stream=name)
    archive = with_model(nc.compress(FRAME, model=model), omit_settings)
    # A struct's defaults cannot be patched, so later defaults are those of a subclass.
    later = type(model).__name__, LaterCounting if name == "counting" else LaterAdaptive
    monkeypatch.setattr(version_1, *later)
    assert nc.compress(FRAME, model=later[1]()) != nc.compress(FRAME, model=type(model)())
    assert nc.decompress(archive) == nc.read(FRAME)


def test_what_a_header_omits_keeps_the_meaning_of_version_1():
    roles = {"time": "t", "source": "s", "target": "r"}
    table = {"names": [*roles.values()], "layout": {"roles": roles, "kind": "contacts"}}
    stored = {"kind": "contacts", "directed": True, "table": table | {"dialect": None}}
    header = unpack_description(pack_bytes(msgspec.json.encode(stored)), Header)
    layout = header.table.layout
    assert layout.directed is True
    assert not any([header.multigraph, header.zoned, header.resumptions, layout.markers])
    assert not any([layout.multigraph, layout.bipartite, layout.guarded, layout.strict])
    assert {header.seed, header.lifetime, header.sampling_interval, header.reading} == {None}
    assert {layout.time_format, layout.min_weight, layout.lifetime} == {None}


@pytest.mark.parametrize("block_events", [None, 5])
def test_an_archive_of_version_1_can_be_appended_to(block_events, tmp_path):
    path, later, both = tmp_path / "x.nec", tmp_path / "later.csv", tmp_path / "both.csv"
    shutil.copy(FOLDER / "messages.nec", path)
    rows = pl.read_csv(FOLDER / "messages.csv", infer_schema=False, comment_prefix="#")
    addition = rows.with_columns(pl.col("time").str.replace(r"^\d", "3"))
    addition.write_csv(later)
    pl.concat([rows, addition]).write_csv(both)
    nc.append(path, later, block_events=block_events)
    assert nc.decompress(path) == nc.read(both)
    assert nc.decompress_table(path).equals(pl.concat([rows, addition]))
    # A full block is copied as it is, without an id.
    assert (codecs_of(path.read_bytes())[0] is None) == (block_events is not None)
