import json
import os
import pickle
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import nechain as nc
from tests.archive.golden.make import FOLDER

TEXT = "1 2 0.5 10\n2 3 1.50 10\n1 3 7 12\n3 1 7 15\n"
COLUMNS = ("--columns", "source,target,_,time")


@pytest.fixture
def table(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in.txt").write_text(TEXT)
    return "in.txt"


def test_a_file_is_stored_read_and_restored(cli, table):
    done = cli("compress", table, *COLUMNS, "--json")
    result = json.loads(done.out)
    assert (result["output"], result["events"], result["keeps_table"]) == ("in.txt.nec", 4, True)
    assert result["bytes"] == Path("in.txt.nec").stat().st_size
    assert json.loads(cli("info", "in.txt.nec", "--from", "11", "--json").out)["events"] == 2
    assert cli("decompress", "in.txt.nec").out == TEXT == Path(table).read_text()
    assert cli("decompress", "in.txt.nec", "-o", "out.csv").status == 0
    assert Path("out.csv").read_text() == TEXT.replace(" ", ",")
    assert cli("decompress", "in.txt.nec", "-o", "out.gexf").status == 0
    assert nc.read("out.gexf") == nc.read("in.txt.nec")


def test_topology_only_and_append(cli, table):
    cli("compress", table, *COLUMNS, "-o", "x.nec", "--topology-only", "--fast", "--no-verify")
    Path("more.csv").write_text("time,source,target\n20,9,1\n")
    assert "1 more event" in cli("compress", "more.csv", "-o", "x.nec", "--append").err
    assert cli("decompress", "x.nec").out.splitlines()[-2:] == ["15,contact,3,1", "20,contact,9,1"]


def test_nothing_is_overwritten_unasked_and_the_input_never(cli, table):
    Path("x.nec").write_text("precious")
    assert "already exists" in cli("compress", table, *COLUMNS, "-o", "x.nec").err
    assert Path("x.nec").read_text() == "precious"
    assert cli("compress", table, *COLUMNS, "-o", "x.nec", "--force").status == 0
    assert "already exists" in cli("decompress", "x.nec", "-o", table).err
    assert "is the input" in cli("compress", table, "-o", table, "--force").err
    assert "is the input" in cli("decompress", "x.nec", "-o", "x.nec", "--force").err
    assert Path(table).read_text() == TEXT


def test_a_damaged_archive_leaves_no_output(cli, table):
    Path("x.nec").write_bytes((FOLDER / "events.nec").read_bytes()[:-3])
    done = cli("decompress", "x.nec", "-o", "out.csv")
    assert (done.status, done.err.count("\n")) == (1, 1)
    assert "x.nec: the archive is cut short" in done.err
    assert sorted(path.name for path in Path().iterdir()) == ["in.txt", "x.nec"]


def test_a_full_disk_leaves_no_output(cli, table, monkeypatch):
    def full(descriptor):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr(os, "fsync", full)
    assert "x.nec: No space left" in cli("compress", table, *COLUMNS, "-o", "x.nec").err
    assert [path.name for path in Path().iterdir()] == ["in.txt"]


def test_a_chain_s_history_goes_through_pipes():
    def piped(text, *arguments):
        command = [sys.executable, "-m", "nechain", *map(str, arguments)]
        return subprocess.run(command, input=text, capture_output=True, check=True).stdout

    text = (FOLDER / "chain.csv").read_bytes()
    archive = piped(text, "compress", "-", "--model", FOLDER / "chain.toml")
    assert piped(archive, "decompress", "-") == text


class Pickling(ThreadPoolExecutor):
    """Passes work and results as a cluster would."""

    def submit(self, *call):
        work, item = pickle.loads(pickle.dumps(call))
        return super().submit(lambda: pickle.loads(pickle.dumps(work(item))))


@pytest.mark.parametrize("name", ["events.csv", "chain.csv"])
def test_blocks_can_be_sent_to_other_processes(name):
    options = {"block_events": 20}
    if name == "chain.csv":
        options["model"] = nc.load_model(FOLDER / "chain.toml")
    with Pickling() as executor:
        archive = nc.compress(FOLDER / name, executor=executor, **options)
        assert archive == nc.compress(FOLDER / name, **options)
        assert nc.decompress_table(archive, executor=executor).equals(nc.decompress_table(archive))
