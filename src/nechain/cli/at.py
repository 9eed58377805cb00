"""nechain at: list the graph at a time."""

from typing import Annotated

import polars as pl

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import (
    HYPHENS,
    OUTPUT,
    ForceFlag,
    JsonFlag,
    print_json,
    print_notes,
    write_table,
)
from nechain.history.times import steps_until
from nechain.support.errors import InputError
from nechain.support.wording import counted


def at(
    data: DataPath,
    time: Annotated[str, HYPHENS],
    /,
    *,
    output: Annotated[str, OUTPUT] = "-",
    options: DataOptions = NO_OPTIONS,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """List the graph at a time: a row for each edge, and one with no target for each lone node.

    Example: nechain at links.nec 2024-03-01T12:00

    Parameters
    ----------
    time
        A number or a date, as the history's times are. A date takes in its whole day. Between two
        steps, or after the last, the graph is the one that the step before left.
    output
        The table to write: .csv, .tsv, .jsonl, .parquet or .xlsx; or - for CSV on standard output.
    """
    history = load(data, options)
    if not (steps := steps_until(history.times, time)):
        raise InputError(
            f"the history begins at {history.format_time(history.start)}, after {time}"
        )
    graph, as_of = history.at(time), history.format_time(history.times[steps - 1])
    edges = [
        {"source": source, "target": target, **values}
        for source, target, values in graph.edges(data=True)
    ]
    lone = [{"source": node} for node, degree in graph.degree if degree == 0]
    schema = dict.fromkeys(["source", "target"], history.labels.dtype)
    schema |= {} if history.edge_data is None else history.edge_data.schema
    write_table(pl.DataFrame([*edges, *lone], schema), output, force=force, json=json)
    if json:
        print_json(
            {"as_of": as_of, "directed": history.directed, "nodes": [*graph], "edges": edges}
        )
    else:
        sizes = f"{counted(len(graph), 'node')} and {counted(len(edges), 'edge')}"
        print_notes([f"{sizes}, as of the step at {as_of}"])
