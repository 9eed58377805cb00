"""nechain track: follow properties of the graph over time."""

from typing import Annotated

from cyclopts import Parameter

from nechain.cli.common.options import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import (
    OUTPUT,
    ForceFlag,
    JsonFlag,
    print_json,
    property_names,
    with_iso_dates,
    write_table,
)


def track(
    data: DataPath,
    /,
    *names: str,
    properties: Annotated[
        tuple[str, ...], Parameter(name=["--property", "--properties", "-p"], negative=())
    ] = (),
    output: Annotated[str, OUTPUT] = "-",
    options: DataOptions = NO_OPTIONS,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Follow properties of the graph over time, as a table with a row for each step.

    Example: nechain track messages.csv nodes edges triangles --every 1d --lifetime 7d

    Parameters
    ----------
    names
        Any of nodes, edges, density, triangles, clustering, transitivity, max_degree,
        isolated_nodes, active_nodes and components. By default, all.
    properties
        The same, as an option: -p nodes,edges.
    output
        The table to write: .csv, .tsv, .jsonl, .parquet or .xlsx; or - for CSV on standard output.
    """
    chosen = property_names((*names, *properties))
    frame = load(data, options).track_frame(*chosen)
    write_table(frame, output, force=force, json=json)
    if json:
        print_json(with_iso_dates(frame).to_dict(as_series=False))
