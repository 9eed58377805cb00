"""Analyses of files. A report may be passed on, so it names a file without its folders."""

import os
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from nechain.archive.reading import read
from nechain.history.history import History
from nechain.report.analysis import Analysis, analyze
from nechain.support.errors import InputError
from nechain.support.parallel import run_all


def analyze_each(
    sources: Iterable[History | str | os.PathLike[str]],
    *,
    executor: Executor | None = None,
    **options: Any,
) -> list[Analysis]:
    """Analyze several histories or files apart, side by side. The options are those of `analyze`.

    A file is read, as `read` would by default, where its analysis runs, and gives it its name.
    """
    if isinstance(sources, History | str | os.PathLike):
        raise InputError("analyze_each takes a list of histories or files; for one, use analyze")
    # A worker may have another working folder.
    items = [each if isinstance(each, History) else Path(each).absolute() for each in sources]
    return run_all("Analyzing", partial(_analyzed, options), items, executor)


def without_folders(history: History, *paths: str | os.PathLike[str] | None) -> History:
    """The history, with these files known in its notes by their names alone."""
    notes = history.notes
    for path in map(Path, filter(None, paths)):
        if len(path.parts) > 1:
            notes = tuple(note.replace(str(path), path.resolve().name) for note in notes)
    return replace(history, notes=notes)


def _analyzed(options: dict[str, Any], source: History | Path) -> Analysis:
    if isinstance(source, History):
        return analyze(source, **options)
    options = {"name": source.resolve().name, **options}
    return analyze(without_folders(read(source), source), **options)
