"""No command writes over its input, lets a label steer a terminal, or shows a hidden label."""

import inspect
import json
import os
import pty
import sys
import threading
from contextlib import suppress
from importlib import import_module
from pathlib import Path

import pytest

import nechain as nc
from nechain.cli.app import _COMMANDS
from nechain.cli.common.input_protection import INPUT_PARAMETERS, OUTPUT_PARAMETERS

CONTACTS = "time,source,target\n" + "".join(f"{t},n{t % 3},n{t % 4 + 3}\n" for t in range(30))
# An operating-system command, a one-byte control sequence, and a right-to-left override.
HOSTILE = "ev\x1b]0;title\x07il\x9b2J\u202e"


@pytest.fixture
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(CONTACTS)
    Path("u.csv").write_text(CONTACTS)
    Path("list.csv").write_text("n0\nn3\n")
    Path("soft.csv").symlink_to("t.csv")
    Path("soft.png").symlink_to("t.csv")
    Path("1.csv").symlink_to("t.csv")
    Path("hard.csv").hardlink_to("t.csv")
    Path("u.csv.nec").symlink_to("u.csv")
    nc.ErdosRenyiChain(add=[0.5, 0.3, 0], remove=[0, 0.3, 0.4], q=0.8).save("m.toml")
    Path("model.csv").symlink_to("m.toml")
    for folder in ("snapshots", "pages"):
        Path(folder).mkdir()
    Path("snapshots/1.csv").write_text("source,target\na,b\n")
    Path("pages/u.csv.html").symlink_to("../t.csv")


def contents():
    return {path: path.read_bytes() for path in Path().rglob("*") if path.is_file()}


@pytest.mark.usefixtures("files")
@pytest.mark.parametrize(
    "command",
    [
        *(f"{name} t.csv -o t.csv" for name in ("track", "score", "predict", "fit", "analyze")),
        *(f"{name} t.csv -o t.csv" for name in ("convert", "compress", "decompress")),
        "track t.csv -o soft.csv",
        "track soft.csv -o snapshots/../hard.csv",
        "fit u.csv t.csv -o t.csv",
        "fit t.csv --against m.toml -o m.toml",
        "score t.csv --model m.toml -o model.csv",
        "simulate m.toml -o model.csv",
        "simulate m.toml --start t.csv -o t.csv",
        "convert t.csv --nodes @list.csv -o list.csv",
        "convert t.csv --rename @list.csv -o list.csv",
        "convert t.csv --node-table list.csv -o list.csv",
        "convert snapshots -o snapshots/1.csv",
        "compress u.csv",
        "surrogate t.csv --method shuffled_times -o v.csv --plot soft.png",
        "surrogate t.csv --method shuffled_times --count 1 -o {}.csv",
        "predict t.csv --queries u.csv -o u.csv",
        "analyze t.csv u.csv -o pages",
    ],
)
def test_an_output_that_is_an_input_is_refused(cli, command):
    before = contents()
    status, _, err = cli(*command.split(), "--force")
    assert (status, err.count("\n")) == (1, 1)
    assert "is the input" in err
    assert contents() == before


@pytest.mark.usefixtures("files")
def test_redirected_streams_count_and_another_file_does_not(cli, monkeypatch):
    assert cli("convert", "t.csv", "-o", "u.csv", "--force").status == 0
    with Path("t.csv").open() as read, Path("t.csv").open("a") as appended:
        monkeypatch.setattr(sys, "stdin", read)
        assert "is the input" in cli("convert", "-", "-o", "t.csv", "--force").err
        with monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", appended)
            assert "is the input" in cli("convert", "t.csv").err
    assert Path("t.csv").read_text() == CONTACTS


@pytest.mark.parametrize("name", _COMMANDS)
def test_every_path_that_a_writing_command_takes_is_known_as_an_input(name):
    parameters = inspect.signature(getattr(import_module(f"nechain.cli.{name}"), name)).parameters
    paths = {key for key, each in parameters.items() if "pathlib" in str(each.annotation)}
    assert "output" not in parameters or paths <= {*OUTPUT_PARAMETERS, *INPUT_PARAMETERS}


@pytest.fixture
def hostile(tmp_path):
    path = tmp_path / "hostile.csv"
    path.write_text(CONTACTS.replace("n0", HOSTILE))
    return path


@pytest.fixture
def on_terminal(cli, monkeypatch):
    """What a command shows on a pseudo-terminal, which "TTY" names in its arguments."""

    def run(*arguments):
        screen, device = pty.openpty()
        shown = bytearray()

        def read():
            with suppress(OSError):
                while chunk := os.read(screen, 4096):
                    shown.extend(chunk)

        (reader := threading.Thread(target=read)).start()
        with os.fdopen(device, "w", encoding="utf-8") as stream, monkeypatch.context() as patch:
            patch.setattr(sys, "stdout", stream)
            outcome = cli(*(os.ttyname(device) if each == "TTY" else each for each in arguments))
        reader.join()
        os.close(screen)
        assert outcome.status == 0, outcome.err
        return shown.decode()

    return run


@pytest.mark.parametrize("command", ["predict", "score --by node", "convert", "convert -o TTY"])
def test_a_terminal_shows_escapes_as_text_and_a_pipe_gets_them_exactly(
    cli, on_terminal, hostile, command
):
    name, *options = command.split()
    shown = on_terminal(name, hostile, *options)
    assert r"ev\x1b]0;title\x07il\x9b2J\u202e" in shown
    assert not set("\x1b\x07\x9b\u202e") & set(shown)
    if "TTY" not in options:
        assert HOSTILE in cli(name, hostile, *options).out


def test_json_on_a_terminal_keeps_its_values(on_terminal, hostile):
    shown = on_terminal("score", hostile, "--by", "node", "--json")
    assert shown.strip().isprintable()
    assert HOSTILE in [row["node"] for row in json.loads(shown)["rows"]]


def test_notes_and_errors_show_escapes_as_text(cli, tmp_path):
    (named := tmp_path / f"{HOSTILE}.csv").write_text(CONTACTS)
    for arguments in ([named], [f"{named}.absent"], [named, "--kind", HOSTILE], [named, HOSTILE]):
        err = cli("info", *arguments).err
        assert "x1b" in err
        assert not set("\x1b\x07\x9b\u202e") & set(err)


def test_a_name_that_is_not_utf_8_can_be_written_and_reported(cli, hostile):
    output = hostile.with_name(os.fsdecode(b"caf\xe9.csv"))
    assert "caf" in json.loads(cli("convert", hostile, "-o", output, "--json").out)["output"]
    assert nc.read(output).events == 30


@pytest.mark.parametrize(
    "options",
    [["--rename", "alice=anon"], ["--rename", "@alice.csv", "--nodes", "alice,anon,n1,n3,n4"]],
)
def test_a_page_holds_no_hidden_label(cli, tmp_path, monkeypatch, options):
    monkeypatch.chdir(tmp_path)
    Path("t.csv").write_text(CONTACTS.replace("n0", "alice"))
    Path("alice.csv").write_text("old,new\nalice,anon\n")
    outcome = cli("analyze", "t.csv", *options, "-o", "r.html")
    assert outcome.status == 0, outcome.err
    page = Path("r.html").read_text()
    assert "rename=[withheld]" in page
    assert "alice" not in page
