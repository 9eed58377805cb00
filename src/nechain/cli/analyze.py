"""nechain analyze: the main job."""

import shutil
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nechain.cli.analysis_job import AnalysisJob, name_of
from nechain.cli.data import NO_OPTIONS, DataOptions, DataPath
from nechain.cli.output import ForceFlag, JsonFlag, print_json, print_notes
from nechain.cli.workers import ALL_CORES, Workers
from nechain.report.page.files import page_writer
from nechain.support.errors import InputError
from nechain.support.parallel import core_count, run_each

_NARROWEST, _USUAL_WIDTH, _WIDEST = 60, 100, 120


def analyze(
    *data: DataPath,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    false_alarm_rate: float = 0.01,
    thorough: Annotated[bool, Parameter(negative=())] = False,
    seed: int = 0,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Say how a network changes, how predictable it is, and when it was not.

    Without DATA it analyzes an example that it simulates. Several are analyzed one by one.

    Example: nechain analyze messages.csv -o report.html

    Parameters
    ----------
    output
        Write the full report as one HTML page. With several DATA, a folder for their pages.
    false_alarm_rate
        The chance that a history with nothing wrong gets any atypical stretch.
    thorough
        Try every standard law on all the steps, and not the main ones on a sample.
    seed
        Fixes the simulations on the page.
    """
    sources: list[str | None] = [*data] or [None]
    if data.count("-") > 1 or (parallel.scheduler and "-" in data):
        raise InputError("standard input can be read only once, and not by a cluster")
    columns = shutil.get_terminal_size((_USUAL_WIDTH, 0)).columns
    width = None if json else min(max(columns, _NARROWEST), _WIDEST)
    job = AnalysisJob(options, false_alarm_rate, thorough, seed, width, output is not None)
    with ExitStack() as stack:
        # Opened first, so that a name that cannot be written is refused before the work.
        paths = _page_paths(output, sources, stack)
        streams = [stack.enter_context(page_writer(path, overwrite=force)) for path in paths]
        executor = stack.enter_context(parallel.executor())
        if executor is None and len(sources) == 1:
            results = [job(sources[0])]
        else:
            results = list(
                run_each(job, sources, executor, ahead=None if executor else core_count())
            )
        for stream, result in zip(streams, results, strict=False):
            stream.write(result.page.encode())
    print_notes(note for result in results for note in result.notes)
    if json:
        facts = [result.facts for result in results]
        print_json(facts[0] if len(facts) == 1 else {"analyses": facts})
    else:
        print(*(result.text for result in results), sep="\n\n\n", flush=True)
    print_notes(f"Wrote {path}" for path in paths)


def _page_paths(output: Path | None, sources: list[str | None], stack: ExitStack) -> list[Path]:
    if output is None or len(sources) == 1:
        if output == Path("-"):
            raise InputError("the page needs a file name, such as -o report.html")
        return [output] if output else []
    if output.suffix.lower() in (".html", ".htm") or output.is_file():
        raise InputError(f"{output}: with several DATA, -o names a folder for their pages")
    if not output.is_dir():
        output.mkdir()
        stack.push(lambda failure, *_: output.rmdir() if failure else None)
    seen = Counter[str]()
    paths = []
    for name in map(name_of, sources):
        seen[name.lower()] += 1
        number = seen[name.lower()]
        paths.append(output / (f"{name}.html" if number == 1 else f"{name} ({number}).html"))
    return paths
