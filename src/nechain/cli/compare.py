"""nechain compare: say how far apart two histories' dynamics are, and in what."""

from typing import Annotated

from cyclopts import Parameter

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import JsonFlag, print_json
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.history.times import steps_before
from nechain.inference.changes.comparison import compare as compare_histories
from nechain.support.errors import InputError
from nechain.support.wording import quoted


def compare(
    data: DataPath,
    against: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    /,
    *,
    at: Annotated[str | None, Parameter(allow_leading_hyphen=True)] = None,
    seed: int = 0,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    json: JsonFlag = False,
) -> None:
    """Say how far apart the dynamics of two histories or two periods are, and in what.

    Example: nechain compare school.csv office.csv

    Parameters
    ----------
    against
        The second history. It is read with the same options, and need not share nodes.
    at
        Instead of a second history, compare DATA before this time with DATA from it on.
    seed
        Fixes the sampling.
    """
    if (against is None) == (at is None):
        raise InputError("give either a second history, or --at TIME to compare two periods of one")
    first = load(data, options)
    if against is not None:
        second = load(against, options)
    elif at is not None and 0 < steps_before(first.times, at) < len(first.times):
        first, second = first[:at], first[at:]
    else:
        raise InputError(f"the history has no steps on one side of {quoted(at)}")
    with parallel.executor() as executor:
        found = compare_histories(first, second, seed=seed, executor=executor)
    if json:
        print_json(found.to_dict())
    else:
        print(found)
