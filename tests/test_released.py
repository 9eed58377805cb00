"""Every file that a release wrote opens, and means what the real data behind it means.

The tests skip unless NECHAIN_RELEASED and NECHAIN_DATA name the two folders.
"""

import gzip
import json
import shutil
import tomllib

import numpy as np
import polars as pl
import pytest

import nechain as nc
from nechain.archive.blocks.block import Block
from nechain.archive.coders.structs import unpack_part
from tests.archive.samples import records_of

MESSAGES, EVENTS = "CollegeMsg.txt", "ripgrep_deps_events.csv"
HOSPITAL, RATINGS = "hospital_lyon_contacts.dat.gz", "soc-sign-bitcoinalpha.csv.gz"
# By source: its separator, and the places of its time, source, target and any event.
COLUMNS = {
    MESSAGES: (" ", 2, 0, 1),
    HOSPITAL: ("\t", 0, 1, 2),
    RATINGS: (",", 3, 0, 1),
    EVENTS: (",", 1, 3, 4, 2),
}
# By stored file: its source, and how many of that source's lines it has read.
TABLES = {
    "messages.nec": (MESSAGES, 20_000),
    "messages-fast.nec": (MESSAGES, 20_000),
    "hospital.nec": (HOSPITAL, None),
    "ratings.nec": (RATINGS, None),
    "events.nec": (EVENTS, None),
}
STATES = {
    "messages.state": (MESSAGES, 3000),
    "samples.state": (HOSPITAL, 3000),
    "events.state": (EVENTS, 600),
}
MODELS = {"messages.toml": (MESSAGES, 20_000), "events.toml": (EVENTS, None)}
GRAPHS = {"snapshots.nec": "garr.tar.gz", "spells.nec": "ht2009_15min.gexf.gz"}


@pytest.fixture
def release(released):
    return released / "0ae9696"


def lines_of(data, name):
    content = (data / name).read_bytes()
    return (gzip.decompress(content) if name.endswith(".gz") else content).decode().splitlines()


def rows_of(name, lines):
    """A source's rows, parsed without nechain's readers."""
    separator, *places = COLUMNS[name]
    cells = [line.split(separator) for line in lines[name == EVENTS :]]
    roles = zip(("time", "source", "target", "event"), places, strict=False)
    frame = pl.DataFrame({role: [row[place] or None for row in cells] for role, place in roles})
    return frame.cast({"time": pl.Int64})


def history_of(name, lines):
    kind = "events" if name == EVENTS else "contacts"
    return nc.History.from_frame(rows_of(name, lines), kind=kind, directed=True)


def nonzero_values(tree):
    """A model file's values, less the zeros, which it need not write."""
    if isinstance(tree, dict):
        return {key: nonzero_values(value) for key, value in tree.items() if value != 0}
    return list(map(nonzero_values, tree)) if isinstance(tree, list) else tree


def test_every_released_file_is_tested(released):
    names = [*TABLES, *STATES, *MODELS, *GRAPHS, "chain.nec"]
    found = {path.relative_to(released).as_posix() for path in released.glob("*/*")}
    assert found == {f"0ae9696/{name}" for name in names}


@pytest.mark.parametrize("name", TABLES)
def test_an_archive_gives_back_its_history_and_its_lines(name, release, data, tmp_path):
    source, count = TABLES[name]
    lines = lines_of(data, source)[:count]
    assert nc.read(release / name) == history_of(source, lines)
    nc.decompress_file(release / name, tmp_path / "restored.txt")
    assert (tmp_path / "restored.txt").read_text().splitlines() == lines


@pytest.mark.parametrize("name", GRAPHS)
def test_an_archive_of_graphs_gives_back_their_history(name, release, data):
    assert nc.read(release / name) == nc.read(data / GRAPHS[name], topology_only=True)


def test_an_archive_of_messages_takes_the_lines_that_follow(release, data, tmp_path):
    lines, path = lines_of(data, MESSAGES)[:21_000], tmp_path / "x.nec"
    shutil.copyfile(release / "messages-fast.nec", path)
    (tmp_path / "later.txt").write_text("\n".join(lines[20_000:]))
    assert nc.append(path, tmp_path / "later.txt").events == 1000
    assert nc.read(path) == history_of(MESSAGES, lines)


def test_an_archive_keeps_its_direction_when_appended_to(release, data, tmp_path):
    later, path = ["400000\t1157\t1232\tMED\tADM"], tmp_path / "x.nec"
    shutil.copyfile(release / "hospital.nec", path)
    (tmp_path / "later.txt").write_text("\n".join(later))
    nc.append(path, tmp_path / "later.txt", fast=True)
    assert nc.read(path) == history_of(HOSPITAL, lines_of(data, HOSPITAL) + later)


def test_a_model_file_codes_its_simulation_to_the_released_bytes(release):
    def payload(archive):
        return unpack_part(records_of(archive)[-1].body, Block).piece.payload

    history = nc.read(release / "chain.nec")
    assert len(history.times) == 3001
    assert nc.read(nc.decompress_table(release / "chain.nec")) == history
    again = nc.compress(history, model=nc.load_model(release / "events.toml"))
    assert payload(again) == payload((release / "chain.nec").read_bytes())


@pytest.mark.parametrize("name", MODELS)
def test_a_model_file_keeps_every_parameter_and_explains_its_data(name, release, data, tmp_path):
    chain = nc.load_model(release / name)
    chain.save(tmp_path / name)
    stored, again = (tomllib.loads((folder / name).read_text()) for folder in (release, tmp_path))
    assert nonzero_values(again | {"format": 1}) == nonzero_values(stored)
    source, count = MODELS[name]
    history = history_of(source, lines_of(data, source)[:count])
    assert 0 < chain.score(history).total < np.inf


@pytest.mark.parametrize("name", STATES)
def test_a_saved_watch_goes_on_as_one_that_read_all_the_lines(name, release, data, tmp_path, cli):
    source, count = STATES[name]
    lines, state = lines_of(data, source)[: count + 1000], tmp_path / name
    shutil.copyfile(release / name, state)
    saved = nc.Watch.load(state)
    (tmp_path / "later.txt").write_text("\n".join([*lines[count:], ""]))
    outcome = cli("watch", tmp_path / "later.txt", "--state", state, "--scores")
    assert outcome.status == 0
    records = map(json.loads, outcome.out.splitlines())
    resumed = pl.DataFrame([record for record in records if record.pop("type") == "score"])

    rows = rows_of(source, lines)
    fresh = nc.Watch(kind="events" if source == EVENTS else "contacts", model=saved.model)
    scores = pl.concat([fresh.feed(rows).scores, fresh.finish().scores])
    expected = scores.filter(pl.col("time") >= rows["time"][count - len(lines)])
    assert resumed["time"].to_list() == expected["time"].to_list()
    np.testing.assert_allclose(resumed.select(expected.columns), expected, rtol=1e-9)
    assert nc.Watch.load(state).end > saved.end
