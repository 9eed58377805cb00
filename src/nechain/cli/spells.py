"""nechain spells: list when chosen pairs were edges."""

from typing import Annotated

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import (
    OUTPUT,
    ForceFlag,
    JsonFlag,
    as_records,
    print_json,
    write_table,
)
from nechain.formats.node_lists import split_labels
from nechain.history.pair_spells import pair_spells
from nechain.support.errors import InputError
from nechain.support.wording import quoted


def spells(
    data: DataPath,
    /,
    *pairs: str,
    output: Annotated[str, OUTPUT] = "-",
    options: DataOptions = NO_OPTIONS,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """List from when to when pairs were edges. An end is empty if the edge outlasts the history.

    Example: nechain spells links.nec paris,lyon lyon,nice

    Parameters
    ----------
    pairs
        Each is a source and a target, with a comma between. By default, every pair.
    output
        The table to write: .csv, .tsv, .jsonl, .parquet or .xlsx; or - for CSV on standard output.
    """
    chosen = [_pair(text) for text in pairs]
    frame = pair_spells(load(data, options), chosen)
    write_table(frame, output, force=force, json=json)
    if json:
        print_json({"spells": as_records(frame)})


def _pair(text: str) -> tuple[str, str]:
    if len(labels := split_labels(text)) != 2:
        raise InputError(
            f"{quoted(text)} is not a pair; write it as source,target, with double quotes round "
            "a label that holds a comma"
        )
    return labels[0], labels[1]
