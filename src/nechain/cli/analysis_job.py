"""The work of `nechain analyze` on one source, in a form that can be sent to a worker."""

from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any, NamedTuple

from nechain.cli.common.data import DataOptions
from nechain.support.errors import InputError
lazy from nechain.archive.reading import read_shaped
lazy from nechain.formats.options import ReadOptions
lazy from nechain.history.history import History
lazy from nechain.history.shaping.options import Shaping
lazy from nechain.report import analysis
lazy from nechain.report.example import example
lazy from nechain.report.sources import without_folders
lazy from nechain.report.text import screen


class Shown(NamedTuple):
    """Only what was asked for is filled in. The history itself stays with the worker."""

    text: str
    facts: dict[str, Any]
    notes: tuple[str, ...]
    page: str


def name_of(source: str | None) -> str:
    """A source's name without its folders, which a report that is passed on should not reveal."""
    if source is None:
        return "A simulated example"
    return "Standard input" if source == "-" else Path(source).resolve().name


@dataclass(frozen=True)
class AnalysisJob:
    """Call it with a source, or with None for the example."""

    reading: ReadOptions
    shaping: Shaping
    # What the page records of those: see `given_options`.
    given: dict[str, object]
    false_alarm_rate: float
    thorough: bool
    seed: int
    # The width of the text; None asks for the facts instead.
    width: int | None
    wants_page: bool

    def __call__(self, source: str | None) -> Shown:
        """Read, analyze and lay out."""

        history = self._read(source)
        if not len(history.times):
            raise InputError(f"{source or 'the example'}: no step is left to analyze")
        found = analysis.analyze(
            history,
            name=name_of(source),
            false_alarm_rate=self.false_alarm_rate,
            thorough=self.thorough,
            seed=self.seed,
        )
        found = replace(found, options=self.given | found.options)
        page = found.to_html() if self.wants_page else ""
        if self.width is None:
            return Shown("", found.to_dict(), history.notes, page)
        return Shown(screen.as_text(found, self.width), {}, (), page)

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
        return without_folders(history, source, reading.node_table)


def given_options(options: DataOptions) -> dict[str, object]:
    """The options that differ from their defaults, with files by name alone."""
    given: dict[str, object] = {}
    for field in fields(options):
        value = getattr(options, field.name)
        if isinstance(value, Path) or str(value).startswith("@"):
            given[field.name] = Path(str(value).removeprefix("@")).name
        elif value != field.default:
            given[field.name] = " ".join(value) if isinstance(value, tuple) else value
    return given
