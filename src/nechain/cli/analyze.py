"""nechain analyze: the main job."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from cyclopts import Parameter

from nechain.cli.data import NO_OPTIONS, DataOptions, DataPath
from nechain.cli.output import JsonFlag, print_json, print_notes
from nechain.cli.workers import ALL_CORES, Workers
from nechain.support.parallel import run_each

_NARROWEST, _WIDEST = 60, 120


def analyze(
    *data: DataPath,
    false_alarm_rate: float = 0.01,
    thorough: Annotated[bool, Parameter(negative=())] = False,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    json: JsonFlag = False,
) -> None:
    """Say how a network changes, how predictable it is, and when it was not.

    Without DATA it analyzes an example that it simulates.

    Example: nechain analyze messages.csv -o report.html

    Parameters
    ----------
    false_alarm_rate
        The chance that a history with nothing wrong gets any atypical stretch.
    thorough
        Try every standard law on all the steps, and not the main ones on a sample.
    """
    from nechain.report.screen import WIDTH

    width = min(max(shutil.get_terminal_size((WIDTH, 0)).columns, _NARROWEST), _WIDEST)
    job = _Job(options, false_alarm_rate, thorough, None if json else width)
    sources: list[str | None] = [*data] or [None]
    with parallel.executor() as executor:
        is_alone = len(sources) == 1 and executor is None
        results = list(map(job, sources) if is_alone else run_each(job, sources, executor))
    if not json:
        print(*(result.text for result in results), sep="\n\n\n")
        return
    facts = [result.facts for result in results]
    print_notes(note for each in facts for note in each["notes"])
    print_json(facts[0] if len(facts) == 1 else {"analyses": facts})


class _Result(NamedTuple):
    text: str
    facts: dict[str, Any]


@dataclass(frozen=True)
class _Job:
    """Reads and analyzes one source, wherever it is sent. Only what is shown comes back."""

    options: DataOptions
    false_alarm_rate: float
    thorough: bool
    # None asks for the facts instead of the text.
    width: int | None

    def __call__(self, source: str | None) -> _Result:
        from nechain.archive.reading import read_shaped
        from nechain.report import analysis, example, screen

        if source is None:
            name, history = example.NAME, self.options.shaping().apply(example.example())
        else:
            name = "Standard input" if source == "-" else Path(source).absolute().name
            history = read_shaped(source, self.options.reading(), self.options.shaping())
        found = analysis.analyze(
            history, name=name, false_alarm_rate=self.false_alarm_rate, thorough=self.thorough
        )
        if self.width is None:
            return _Result("", found.to_dict())
        return _Result(screen.as_text(found, self.width), {})
