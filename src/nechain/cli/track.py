"""nechain track: follow properties of the graph over time."""

from typing import Annotated

from cyclopts import Parameter

from nechain.cli.common.data import NO_OPTIONS, DataOptions, DataPath, load
from nechain.cli.common.output import ForceFlag, JsonFlag, print_json
from nechain.formats.tables.writing import table_writer
from nechain.history.tracking.properties import property_name


def track(
    data: DataPath,
    /,
    *names: str,
    properties: Annotated[
        tuple[str, ...], Parameter(name=["--property", "--properties", "-p"], negative=())
    ] = (),
    output: Annotated[str, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)] = "-",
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
    chosen = [property_name(name) for given in (*names, *properties) for name in given.split(",")]
    history = load(data, options)
    frame = history.track_frame(*dict.fromkeys(chosen))
    if output != "-" or not json:
        with table_writer(output, overwrite=force) as writer:
            writer.write(frame)
    if json:
        times = (
            frame["time"].to_list()
            if frame["time"].dtype.is_numeric()
            else [*map(history.format_time, history.times)]
        )
        print_json({"time": times, **frame.drop("time").to_dict(as_series=False)})
