"""nechain changes: say when a history's mechanisms or groups changed."""

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import JsonFlag, print_json
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.inference.changes.change_points import find_changes


def changes(
    data: DataPath,
    /,
    *,
    seed: int = 0,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    json: JsonFlag = False,
) -> None:
    """Say when the mechanisms or the groups of a history changed, and how.

    Example: nechain changes messages.csv

    Parameters
    ----------
    seed
        Fixes the sampling.
    """
    history = load(data, options)
    with parallel.executor() as executor:
        found = find_changes(history, seed=seed, executor=executor)
    if json:
        print_json(found.to_dict())
    else:
        print(found)
