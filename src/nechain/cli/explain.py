"""nechain explain: say which mechanisms drive a history."""

from contextlib import ExitStack
from pathlib import Path
from typing import Annotated

import polars as pl
from cyclopts import Parameter

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import ForceFlag, JsonFlag, Switch, print_json, print_notes
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.inference.explanation.explain import explain as explain_history
from nechain.inference.explanation.observations import RISK_SET_SIZE
from nechain.support.atomic import atomic_write


def explain(
    data: DataPath,
    /,
    *,
    mechanisms: str | None = None,
    coefficients: Switch = False,
    groups: Switch = False,
    output: Annotated[Path | None, Parameter(name=["--output", "-o"])] = None,
    risk_set_size: int = RISK_SET_SIZE,
    seed: int = 0,
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Say which mechanisms drive a history, and how many bits each is worth on later events.

    Example: nechain explain contacts.csv --node-attributes people.csv

    Parameters
    ----------
    mechanisms
        Fit exactly these, separated by commas: rhythm, activity, popularity, repetition,
        reciprocity, closure, attribute:NAME, groups, persistence. By default all are tried.
    coefficients
        Also print the model's coefficients, with their errors.
    groups
        Also print the members of each group.
    output
        Save the model and its findings as a JSON file.
    risk_set_size
        With more nodes at risk than this, so many are sampled for each event.
    seed
        Fixes the sampling.
    """
    chosen = None if mechanisms is None else [name.strip() for name in mechanisms.split(",")]
    with ExitStack() as stack:
        # Opened first, so that a name that cannot be written is refused before the work.
        stream = output and stack.enter_context(atomic_write(output, overwrite=force))
        found = explain_history(
            load(data, options),
            mechanisms=chosen,
            risk_set_size=risk_set_size,
            seed=seed,
            executor=stack.enter_context(parallel.executor()),
        )
        if stream:
            stream.write(found.to_json())
    print_notes(found.notes)
    if json:
        print_json(found.to_dict())
        return
    print(found)
    if coefficients:
        with pl.Config(
            tbl_formatting="NOTHING",
            tbl_rows=-1,
            tbl_hide_column_data_types=True,
            tbl_hide_dataframe_shape=True,
            tbl_cell_numeric_alignment="RIGHT",
            tbl_width_chars=-1,
            fmt_str_lengths=80,
            float_precision=3,
        ):
            print(f"\n{found.table}")
    if groups:
        members = found.groups.group_by("group").agg(pl.col("node").cast(pl.String).str.join(", "))
        for group, nodes in members.sort("group").iter_rows():
            print(f"\ngroup {group}: {nodes}")
