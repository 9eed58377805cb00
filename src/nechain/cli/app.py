"""The ``nechain`` command. A command's module is imported only when it runs."""

import gc
import importlib
import os
import signal
import sys
from typing import NoReturn

from cyclopts import App, CycloptsPanel

from nechain import __version__
from nechain.cli.common.input_protection import OUTPUT_PARAMETERS, check_not_an_input, input_files
from nechain.cli.common.progress_bar import progress_bar
from nechain.support import progress
from nechain.support.errors import NechainError
from nechain.support.terminal import escaping_stdout
from nechain.support.wording import printable_lines

_PURPOSE = "Measure how much of a network's change is news."
_INTERRUPTED = 130
_COMPILING = "Compiling for this machine. This happens once, and takes under a minute."

# Each command is the function of its name in the module of its name.
_COMMANDS = {
    "analyze": "Say how a network changes, how predictable it is, and when it was not.",
    "explain": "Say which mechanisms drive a history, and how many bits each is worth.",
    "compare": "Say how far apart the dynamics of two histories are, and in what.",
    "changes": "Say when the mechanisms or the groups of a history changed.",
    "info": "Say how a file is read and what it holds.",
    "convert": "Rewrite a history in another format.",
    "track": "Follow properties of the graph over time.",
    "at": "List the graph at a time.",
    "spells": "List from when to when chosen pairs were edges.",
    "surrogate": "Draw a synthetic twin of a history, or shuffle it.",
    "simulate": "Simulate a model.",
    "entropy": "Compute a chain's entropy rate.",
    "fit": "Fit chains to a history and rank their laws.",
    "score": "Tabulate the surprise of each event, window or node.",
    "predict": "Say what is likely to come next.",
    "watch": "Raise alerts on a live stream, a log or a folder of snapshots.",
    "compress": "Store a history in a .nec archive.",
    "decompress": "Restore a history from a .nec archive.",
    "paper": "Rerun the paper's experiments.",
}


def _app(arguments: list[str]) -> App:
    app = App(
        name="nechain",
        help=f"{_PURPOSE}\n\nExample: nechain analyze contacts.csv -o report.html",
        version=__version__,
        help_format="plaintext",
        error_formatter=lambda error: CycloptsPanel(printable_lines(str(error))),
    )
    for place, (name, summary) in enumerate(_COMMANDS.items()):
        # A summary spares the list of commands their imports, but would hide a command's own help.
        shown = None if arguments[:1] == [name] else summary
        app.command(f"nechain.cli.{name}:{name}", name=name, help=shown, sort_key=place)
    return app


def run(arguments: list[str]) -> int:
    """Run one command and return its exit status. Expected failures print one line."""
    try:
        if set(arguments[:1]) & set(_COMMANDS) and hasattr(signal, "siginterrupt"):
            # Once Polars has loaded, Ctrl-C no longer breaks a wait for input unless told to.
            importlib.import_module("polars")
            signal.siginterrupt(signal.SIGINT, True)
        _dispatch(arguments)
        sys.stdout.flush()
    except BrokenPipeError:
        # Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return _INTERRUPTED
    except NechainError as error:
        return _failure(str(error))
    except MemoryError:
        return _failure("out of memory")
    except OSError as error:
        cause = error.strerror or str(error)
        return _failure(f"{error.filename}: {cause}" if error.filename else cause)
    return 0


def _dispatch(arguments: list[str]) -> None:
    """Parse and call a command, under the two protections that every command has."""
    command, bound, _ = _app(arguments).parse_args(arguments)
    bound.apply_defaults()
    if command.__name__ not in _COMMANDS:
        command(*bound.args, **bound.kwargs)  # Help is in colour, and holds no user's data.
        return
    for output in filter(None, map(bound.arguments.get, OUTPUT_PARAMETERS)):
        check_not_an_input(output, input_files(bound.arguments))
    with escaping_stdout():
        command(*bound.args, **bound.kwargs)


def _failure(message: str) -> int:
    print(f"nechain: error: {printable_lines(message)}", file=sys.stderr)
    return 1


def main() -> NoReturn:
    """The console script."""
    # Work is spread over our own threads, with which BLAS's would only compete.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Being told to stop then cleans up unfinished files, as Ctrl-C does.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    progress.before_compiling.append(lambda: print(_COMPILING, file=sys.stderr))
    if sys.stderr.isatty():
        progress.display.set(progress_bar)
    # Libraries make many lasting objects as they load, and collecting among them finds nothing.
    gc.set_threshold(100_000)
    status = run(sys.argv[1:])
    gc.freeze()
    if status == _INTERRUPTED:
        os._exit(status)  # An ordinary exit would wait for the threads that are still at work.
    sys.exit(status)
