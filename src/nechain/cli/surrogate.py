"""nechain surrogate: draw a synthetic twin of a history, or a shuffle of it."""

import sys
from collections.abc import Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nechain.cli.common.input_protection import check_not_an_input, input_files
from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import (
    OUTPUT,
    ForceFlag,
    JsonFlag,
    Switch,
    check_json_is_alone,
    print_json,
    print_notes,
)
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.formats.writing import check_name, write
from nechain.history.history import History
from nechain.inference.surrogates.surrogate import Options, surrogates
from nechain.inference.surrogates.surrogate import surrogate as one_surrogate
from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError
from nechain.support.seeds import settle_seed
lazy from nechain.inference.surrogates.check import check_surrogates
lazy from nechain.report.plots.checks import plot_check

_NUMBER = "{}"
_FIGURE_FORMATS = ("png", "svg", "pdf")


def surrogate(
    data: DataPath,
    /,
    *,
    output: Annotated[str, OUTPUT] = "-",
    method: str = "model",
    seed: int | None = None,
    span: str | None = None,
    nodes: int | None = None,
    without: Annotated[list[str] | None, Parameter(negative=())] = None,
    model: Path | None = None,
    relabel: Switch = False,
    count: int | None = None,
    check: Switch = False,
    plot: Path | None = None,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Draw a synthetic twin of a history, or shuffle it under a null model.

    Example: nechain surrogate contacts.csv -o twin.csv --seed 1 --check

    Example: nechain surrogate contacts.csv --method shuffled_times --count 100 -o null-{}.csv

    Parameters
    ----------
    output
        The file to write, in any format of `convert`; or - for CSV on standard output.
    method
        model, for a twin; or shuffled_times, shuffled_timelines, shuffled_gaps or rewired.
    seed
        Fixes the result. Without it, the seed that was drawn is printed.
    span
        How long the twin lasts, such as 30d. By default, as long as the history.
    nodes
        How many nodes the twin has. Each further node takes after one of the history's.
    without
        Switch off these mechanisms, separated by commas and named as `explain` names them.
    model
        Draw from a model that `explain -o` saved, and fit none.
    relabel
        Number the nodes at random. That makes nothing private.
    count
        Draw so many. The output's name must then hold {}, which stands for each one's number.
    check
        Print the statistics of the result beside those of the history.
    plot
        Draw that check in a .png, .svg or .pdf file.
    """
    check_json_is_alone(output, json)
    if count is not None and _NUMBER not in output:
        raise InputError(
            f"--count needs an output whose name holds {_NUMBER}, such as twin-{{}}.csv"
        )
    check_name(output)
    figure_format = plot.suffix.lower()[1:] if plot else ""
    if plot and figure_format not in _FIGURE_FORMATS:
        raise InputError(f"cannot tell a figure's format from {plot.name}; use .png, .svg or .pdf")
    wanted: Options = {
        "method": method,  # type: ignore[typeddict-item]
        "span": span,
        "nodes": nodes,
        "without": [name.strip() for given in without or () for name in given.split(",")],
        "model": model,
        "relabel": relabel,
    }
    drawn, written = settle_seed(seed), list[dict[str, object]]()

    def name_of(number: int) -> str:
        return output.replace(_NUMBER, f"{number:0{len(str(count))}}") if count else output

    for number in range(1, (count or 0) + 1):
        check_not_an_input(name_of(number), input_files({"data": data, "options": options}))

    def saved(histories: Iterable[History]) -> Iterator[History]:
        for number, made in enumerate(histories, 1):
            name = name_of(number)
            write(made, name, overwrite=force)
            written.append(
                {"output": name, "nodes": made.nodes, "events": made.events, "seed": made.seed}
            )
            yield made

    with ExitStack() as stack:
        # Opened first, so that a name that cannot be written is refused before the work.
        image = plot and stack.enter_context(atomic_write(plot, overwrite=force))
        history, executor = load(data, options), stack.enter_context(parallel.executor())
        results = saved(
            [one_surrogate(history, seed=drawn, executor=executor, **wanted)]
            if count is None
            else surrogates(history, count, seed=drawn, executor=executor, **wanted)
        )
        checked = check_surrogates(history, results) if check or plot else None
        for _ in results:
            pass
        if image and checked:
            plot_check(checked).savefig(image, format=figure_format)
    print_notes([f"seed: {drawn}"] * (seed is None))
    if json:
        result = written[0] if count is None else {"surrogates": written, "seed": drawn}
        print_json(result | {"method": method, "check": checked and checked.to_dict()})
    elif check:
        print(checked, file=sys.stderr if output == "-" else sys.stdout)
