"""`analyze`: explain a temporal network, find its changes and anomalies, and fit a chain to it.

A report may be passed on, so it names files without their folders, and quotes no label that was
renamed or left out.
"""

import html
import os
import re
from collections.abc import Iterable
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import polars as pl

from nechain.archive.reading import read
from nechain.history.history import History
from nechain.inference.anomalies.stretches import FALSE_ALARM_RATE, Stretches, checked_rate
from nechain.inference.changes.change_points import find_changes
from nechain.inference.explanation.explain import explain
from nechain.inference.forecasting.predictor import AdaptivePredictor
from nechain.inference.surprise import SurpriseTables
from nechain.models.adaptive.model import Adaptive
from nechain.report import code_lengths, sentences, summary, terminal
from nechain.report.calendar import Calendar
from nechain.report.chain_fit import ChainFit
from nechain.report.findings import Findings
from nechain.report.missing import NO_CHANGE, Missing, attempt, side_by_side
from nechain.report.page.files import page_writer
from nechain.support.blas import one_blas_thread
from nechain.support.errors import InputError
from nechain.support.parallel import run_all
from nechain.support.seeds import settle_seed
from nechain.support.wording import printable
lazy from nechain.report.page.rendering import as_page

# Text in quotes, as `repr` writes it, unless it is the value that a note suggests for an option.
_QUOTED = re.compile(
    r"""(?P<option>--[\w-]+ )?(?<!\w)(?P<text>'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")(?!\w)"""
)
_MENTIONS_LABELS = re.compile(r"\b(label|node)s?\b")


class Analysis(Findings):
    """The result of `analyze`: its findings, and their forms as text, JSON and an HTML page."""

    @property
    def summary(self) -> str:
        """The findings in a few plain sentences."""
        return " ".join(summary.summary(self))

    def to_dict(self) -> dict[str, Any]:
        """Plain values for JSON, with times in the input's terms."""
        history, rates, found, changes = self.history, self.rates, self.explanation, self.changes
        return {
            "name": self.name,
            "kind": history.kind,
            "directed": history.directed,
            "nodes": history.nodes,
            "events": history.events,
            "steps": len(history.times),
            "start": history.format_time(history.start),
            "end": history.format_time(history.end),
            "bits_per_event": self.bits_per_event,
            "mechanisms": [] if isinstance(found, Missing) else found.mechanisms.to_dicts(),
            "groups": [] if isinstance(found, Missing) else found.groups.to_dicts(),
            "changes": [] if isinstance(changes, Missing) else changes.to_dict()["changes"],
            "atypical": [stretch.to_dict() for stretch in self.atypical],
            "false_alarm_rate": self.false_alarm_rate,
            "costliest": [moment.to_dict(history) for moment in self.costliest],
            "codes": {code: cost.to_dict() for code, cost in self.costs.items()},
            "entropy_rate": None if isinstance(rates, Missing) else rates.to_dict(),
            "fit": None if isinstance(self.fit, Missing) else self.fit.to_dict(),
            "summary": self.summary,
            "missing": {name: part.reason for name, part in self.missing.items()},
            "notes": history.notes,
        }

    def to_html(self) -> str:
        """The full report as one page. This also draws a twin and makes a forecast."""
        return as_page(self)

    def save(self, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the page. An earlier report is replaced; any other file only with `overwrite`."""
        with page_writer(path, overwrite=overwrite) as stream:
            stream.write(self.to_html().encode())

    def _repr_html_(self) -> str:
        lines = [*summary.summary(self), *sentences.chain_lines(self)]
        items = "".join(f"<li>{html.escape(printable(line))}</li>" for line in lines)
        parts: tuple[Any, ...] = (self.explanation, self.changes, self.atypical)
        views = "".join(part._repr_html_() for part in parts if part)
        return (
            f"<div><p><b>{html.escape(printable(self.name))}</b></p><ul>{items}</ul>{views}</div>"
        )

    def __str__(self) -> str:
        return terminal.as_text(self)

    __repr__ = __str__


@one_blas_thread()
def analyze(
    history: History,
    *,
    name: str = "A network's history",
    false_alarm_rate: float = FALSE_ALARM_RATE,
    quick: bool = False,
    thorough: bool = False,
    seed: int | None = 0,
    executor: Executor | None = None,
) -> Analysis:
    """Say what drives a network, when that changed, and what went wrong.

    Args:
        history: From `read`, or from a simulation.
        name: The title of the report.
        false_alarm_rate: The probability that a history with nothing wrong gets any stretch.
        quick: As in `fit`: try fewer laws, on a sample of the steps.
        thorough: As in `fit`: fit all the steps, however long the history is.
        seed: Fixes the sampling of events, and the page's twin and forecast.
        executor: Where the parts run, side by side; by default on threads.
    """
    if not isinstance(history, History):
        raise InputError("analyze takes a History; nechain.read makes one from a file or a frame")
    if not len(history.times):
        raise InputError("there is nothing to analyze: the history has no steps")
    rate, seed = checked_rate(false_alarm_rate), settle_seed(seed)
    history = _without_hidden_labels(history)
    chain = ChainFit(history, quick, thorough)
    tables: Any = NO_CHANGE
    predictor = stretches = explanation = changes = tables
    if len(history.times) > 1:
        # The parts that can take longest start first.
        (predictor, tables, stretches), chain, explanation, changes = side_by_side(
            "Analyzing",
            partial(_scored, history, rate),
            partial(_fitted, chain),
            partial(attempt, partial(explain, history, seed=seed)),
            partial(attempt, partial(find_changes, history, seed=seed)),
            executor=executor,
        )
    return Analysis(
        history=history,
        name=name,
        explanation=explanation,
        changes=changes,
        surprise=tables,
        futures=predictor,
        stretches=stretches,
        chain=chain,
        naive=code_lengths.naive_cost(history),
        calendar=Calendar.of(history),
        sizes=history.track_frame("nodes", "edges"),
        false_alarm_rate=rate,
        seed=seed,
        options={"false_alarm_rate": rate, "quick": quick, "thorough": thorough, "seed": seed},
    )


def _scored(
    history: History, rate: float
) -> tuple[AdaptivePredictor | Missing, SurpriseTables | Missing, Stretches | Missing]:
    predictor = attempt(lambda: _trained_predictor(history))
    if isinstance(predictor, Missing):
        return predictor, predictor, predictor
    tables = predictor.surprise()
    return predictor, tables, attempt(lambda: tables.atypical(false_alarm_rate=rate))


def _trained_predictor(history: History) -> AdaptivePredictor:
    predictor = AdaptivePredictor(history, Adaptive())
    predictor.surprise()  # The history is read on the first asking, which is when it can fail.
    return predictor


def _fitted(chain: ChainFit) -> ChainFit:
    _ = chain.reported
    return chain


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


def _without_hidden_labels(history: History) -> History:
    """Withhold from the notes any quoted label that the history does not hold.

    Notes are written while the data are read, so they may quote a node that was then renamed or
    left out.
    """

    def shown(match: re.Match[str]) -> str:
        labels = history.labels.cast(pl.String)
        # Searching for the text between the quotes withholds any label that `repr` had to escape.
        return match[0] if match["option"] or match["text"][1:-1] in labels else sentences.WITHHELD

    notes = tuple(
        _QUOTED.sub(shown, note) if _MENTIONS_LABELS.search(note) else note
        for note in history.notes
    )
    return history if notes == history.notes else replace(history, notes=notes)


def _analyzed(options: dict[str, Any], source: History | Path) -> Analysis:
    if isinstance(source, History):
        return analyze(source, **options)
    options = {"name": source.resolve().name, **options}
    return analyze(without_folders(read(source), source), **options)
