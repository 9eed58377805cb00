"""nechain analyze: say what drives a network, when that changed, and what went wrong."""

import shutil
from concurrent.futures import Executor
from dataclasses import dataclass, fields, replace
from itertools import chain, count
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from nechain.cli.common.input_protection import check_not_an_input, input_files
from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath
from nechain.cli.common.output import OUTPUT, ForceFlag, JsonFlag, Switch, print_json, print_notes
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.inference.anomalies.stretches import FALSE_ALARM_RATE, checked_rate
from nechain.report.missing import side_by_side
from nechain.report.page.files import check_replaceable, page_writer
from nechain.support.atomic import write_together
from nechain.support.errors import InputError
from nechain.support.parallel import run_all
lazy from nechain.archive.reading import read_shaped
lazy from nechain.formats.options import ReadOptions
lazy from nechain.history.history import History
lazy from nechain.history.shaping import Shaping
lazy from nechain.report import analysis, terminal
lazy from nechain.report.analysis import without_folders
lazy from nechain.report.example import example

_NARROWEST, _USUAL_WIDTH, _WIDEST = 60, 100, 120


def analyze(
    *data: DataPath,
    output: Annotated[Path | None, OUTPUT] = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    quick: Switch = False,
    thorough: Switch = False,
    seed: int = 0,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Say what drives a network, when that changed, and what went wrong.

    Without DATA it analyzes an example that it simulates. Several are analyzed apart.

    Example: nechain analyze messages.csv -o report.html

    Parameters
    ----------
    output
        Write the full report as one HTML page. With several DATA, a folder for their pages.
    false_alarm_rate
        The probability that a history with nothing wrong gets any atypical stretch.
    quick
        As in fit: try fewer laws, on a sample of the steps.
    thorough
        As in fit: fit all the steps, however long the history is.
    seed
        Fixes the sampling of events, and the page's twin and forecast.
    """
    if data.count("-") > 1 or (parallel.scheduler and "-" in data):
        raise InputError("standard input can be read only once, and not by a cluster")
    if output == Path("-"):
        raise InputError("the page needs a file name, such as -o report.html")
    if parallel.scheduler:
        # A worker may have another working folder.
        data = tuple(str(Path(source).absolute()) for source in data)
        options = replace(
            options,
            node_table=options.node_table and options.node_table.absolute(),
            node_attributes=options.node_attributes and options.node_attributes.absolute(),
        )
    sources: list[str | None] = [*data] or [None]
    columns = shutil.get_terminal_size((_USUAL_WIDTH, 0)).columns
    width = None if json else min(max(columns, _NARROWEST), _WIDEST)
    job = _AnalysisJob(
        options.reading(),
        options.shaping(),
        _given_options(options),
        checked_rate(false_alarm_rate),
        quick,
        thorough,
        seed,
        width,
        wants_page=output is not None,
    )
    paths: list[Path] = []
    with parallel.executor() as executor:
        if output is None:
            results = _run(job, sources, executor)
        elif len(sources) == 1:
            paths = [output]
            # Opened first, so that a name that cannot be written is refused before the work.
            with page_writer(output, overwrite=force) as stream:
                results = _run(job, sources, executor)
                stream.write(results[0].page.encode())
        else:
            paths = _page_paths(output, sources)
            for path in paths:
                check_not_an_input(path, input_files({"data": data, "options": options}))
                check_replaceable(path, overwrite=force)
            results = _run(job, sources, executor)
            _write_pages(output, paths, results, force)
    print_notes(note for result in results for note in result.notes)
    if json:
        facts = [result.facts for result in results]
        print_json(facts[0] if len(facts) == 1 else {"analyses": facts})
    else:
        print(*(result.text for result in results), sep="\n\n\n", flush=True)
    print_notes(f"Wrote {path}" for path in paths)


def _run(job: _AnalysisJob, sources: list[str | None], executor: Executor | None) -> list[_Output]:
    if executor is None and len(sources) == 1:
        return [job(sources[0])]  # On this thread, its progress shows.
    return run_all("Analyzing", job, sources, executor)


def _write_pages(folder: Path, paths: list[Path], results: list[_Output], force: bool) -> None:
    # Other files may have appeared during the analysis.
    existing = [path for path in paths if force or path.exists()]
    for path in existing:
        check_replaceable(path, overwrite=force)
    pages = {path.name: result.page.encode() for path, result in zip(paths, results, strict=True)}
    write_together(folder, pages, replaceable=[path.name for path in existing])


def _page_paths(folder: Path, sources: list[str | None]) -> list[Path]:
    """A name for each source's page. Sources of one name are numbered."""
    if not folder.is_dir() and (folder.suffix.lower() in (".html", ".htm") or folder.exists()):
        raise InputError(f"{folder}: with several DATA, -o names a folder for their pages")
    if not folder.parent.is_dir():
        raise InputError(f"{folder}: the folder {folder.parent} does not exist")
    paths: dict[str, Path] = {}
    for name in map(_name_of, sources):
        names = chain([f"{name}.html"], (f"{name} ({number}).html" for number in count(2)))
        free = next(each for each in names if each.casefold() not in paths)
        paths[free.casefold()] = folder / free
    return list(paths.values())


class _Output(NamedTuple):
    """The results for one source that were asked for. The history stays with the worker."""

    text: str
    facts: dict[str, Any]
    notes: tuple[str, ...]
    page: str


def _name_of(source: str | None) -> str:
    """A source's name without its folders, which a report that is passed on should not reveal."""
    if source is None:
        return "A simulated example"
    return "Standard input" if source == "-" else Path(source).resolve().name


@dataclass(frozen=True)
class _AnalysisJob:
    """The work on one source (None is the example), in a form that can be sent to a worker."""

    reading: ReadOptions
    shaping: Shaping
    # What the page records of those: see `_given_options`.
    given: dict[str, object]
    false_alarm_rate: float
    quick: bool
    thorough: bool
    seed: int
    # The width of the text; None asks for the facts instead.
    width: int | None
    wants_page: bool

    def __call__(self, source: str | None) -> _Output:
        """Read, analyze and lay out."""
        history = self._read(source)
        if not len(history.times):
            raise InputError(f"{source or 'the example'}: no step is left to analyze")
        found = analysis.analyze(
            history,
            name=_name_of(source),
            false_alarm_rate=self.false_alarm_rate,
            quick=self.quick,
            thorough=self.thorough,
            seed=self.seed,
        )
        found = replace(found, options=self.given | found.options)
        make_page = found.to_html if self.wants_page else str
        if self.width is None:
            # The facts hold the chain's fit even where the page does without it.
            facts, page = side_by_side("Analyzing", found.to_dict, make_page)
            return _Output("", facts, found.history.notes, page)
        return _Output(terminal.as_text(found, self.width), {}, (), make_page())

    def _read(self, source: str | None) -> History:
        reading, shaping = self.reading, self.shaping
        if source is None:
            if reading != ReadOptions():
                raise InputError("the options for reading need DATA to read")
            return shaping.apply(example())
        try:
            history = read_shaped(source, reading, shaping)
        except InputError as error:
            # Shaping does not know the file, which may be one of several.
            if source == "-" or Path(source).name in str(error):
                raise
            raise InputError(f"{source}: {error}") from None
        return without_folders(history, source, reading.node_table, reading.node_attributes)


def _given_options(options: DataOptions) -> dict[str, object]:
    """The options that differ from their defaults, with files by name alone.

    The page withholds the values of `rename` and `nodes`, which may hold hidden labels.
    """
    given: dict[str, object] = {}
    for field in fields(options):
        value = getattr(options, field.name)
        if isinstance(value, Path):
            given[field.name] = value.name
        elif value != field.default:
            given[field.name] = " ".join(value) if isinstance(value, tuple) else value
    return given
