"""What every command has in common."""

import signal
import subprocess
import sys
import time
from functools import partial

import pytest

import nechain as nc
from nechain.cli.app import _COMMANDS
from nechain.cli.common import progress_bar
from nechain.support import progress

NECHAIN = [sys.executable, "-m", "nechain"]


@pytest.fixture
def model(tmp_path):
    path = tmp_path / "chain.toml"
    nc.ErdosRenyiChain(add=[0.5, 0.3, 0], remove=[0, 0.3, 0.4], q=0.8).save(path)
    return path


@pytest.mark.parametrize("command", _COMMANDS)
def test_each_help_has_an_example(cli, command):
    status, out, _ = cli(command, "--help")
    assert status == 0
    assert "Example" in out
    assert f"nechain {command}" in out.partition("Example")[2]


def test_the_version_is_printed(cli):
    assert cli("--version").out.strip() == nc.__version__


def test_the_list_of_commands_loads_no_heavy_library():
    probe = "from nechain.cli.app import run; import sys; run(['--help']); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe], text=True).split()
    assert not {"numpy", "numba", "polars"} & set(loaded)


def test_a_closed_pipe_ends_a_command_quietly(model):
    command = [*NECHAIN, "simulate", model, "--steps", "100000000", "--seed", "1"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        assert process.stdout.readline().startswith(b"time,")
        process.stdout.close()
        complaints = [line for line in process.stderr if not line.startswith(b"Compiling")]
    assert (process.returncode, complaints) == (141, [])


@pytest.mark.parametrize("stop", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_command_leaves_no_output(model, stop):
    folder = model.parent
    command = [*NECHAIN, "simulate", model, "--steps", "2000000000", "-o", folder / "out.csv"]
    # A background job inherits an ignored Ctrl-C.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stderr=subprocess.PIPE, preexec_fn=heed) as process:
        while (
            process.poll() is None and sum(part.stat().st_size for part in folder.glob(".*")) < 1e6
        ):
            time.sleep(0.01)
        process.send_signal(stop)
        assert b"Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert list(folder.iterdir()) == [model]


def test_a_full_disk_is_one_message_and_leaves_no_output(model):
    resource = pytest.importorskip("resource")
    nc.load_model(model).simulate(1).to_frame()  # The child could not save what it compiles.
    command = [
        *NECHAIN,
        "simulate",
        model,
        "-n",
        "1000000",
        "--seed",
        "1",
        "-o",
        model.parent / "out.csv",
    ]
    limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (2 << 20, 2 << 20))
    done = subprocess.run(command, capture_output=True, text=True, preexec_fn=limit, check=False)
    assert done.returncode == 1
    assert done.stderr.splitlines()[-1].startswith("nechain: error:")
    assert "out.csv" in done.stderr
    assert "Traceback" not in done.stderr
    assert list(model.parent.iterdir()) == [model]


def test_a_bar_appears_for_lasting_work_and_not_for_the_work_inside(monkeypatch, capsys):
    monkeypatch.setattr(progress_bar, "_PATIENCE_SECONDS", -1)
    monkeypatch.setenv("TTY_COMPATIBLE", "1")
    monkeypatch.setenv("TERM", "xterm")
    with (
        progress_bar.progress_bar("[outer] work", 2) as advance,
        progress.task("inner", 1) as inner,
    ):
        inner(1)
        advance(1)
    shown = capsys.readouterr().err
    assert "[outer] work" in shown
    assert "inner" not in shown


def test_ctrl_c_breaks_a_wait_for_input():
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(
        [*NECHAIN, "info", "-"], stdin=subprocess.PIPE, preexec_fn=heed
    ) as process:
        # More than a pipe holds, so the command is reading by the time that this returns.
        process.stdin.write(b"source,target,time\n" + b"a,b,1\n" * 100_000)
        process.stdin.flush()
        time.sleep(0.5)
        process.send_signal(signal.SIGINT)
        assert process.wait(timeout=120) == 130


def test_reading_a_table_of_contacts_loads_no_compiler(tmp_path):
    (path := tmp_path / "contacts.csv").write_text("time,source,target\n1,a,b\n2,b,c\n")
    probe = "from nechain.cli.app import run; import sys; run(sys.argv[1:]); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", probe, "info", path], text=True).split()
    assert "polars" in loaded
    assert not {"numba", "scipy", "matplotlib", "networkx"} & set(loaded)
