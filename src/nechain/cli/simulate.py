"""nechain simulate: draw a history from a model file."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nechain.cli.output import ForceFlag, JsonFlag, print_json, print_notes
from nechain.formats.reading import read
from nechain.formats.table_writing import TABLE_SUFFIXES, table_writer
from nechain.formats.writing import check_name, marker_columns, write
from nechain.history.history import History
from nechain.models.chain import files
from nechain.models.chain.simulation import Simulation
from nechain.support.errors import InputError


def simulate(
    model: Path,
    /,
    *,
    steps: Annotated[int, Parameter(name=["--steps", "-n"])] = 1000,
    seed: int | None = None,
    start: str = "1",
    output: Annotated[str, Parameter(name=["--output", "-o"], allow_leading_hyphen=True)] = "-",
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Simulate a chain. A table is written as it is drawn, so any length fits in memory.

    Example: nechain simulate chain.toml --steps 100000 --seed 1 -o history.csv

    Parameters
    ----------
    model
        A model file in TOML.
    steps
        The number of steps after the start graph.
    seed
        Fixes the result. Without it, the seed that was drawn is printed.
    start
        The start graph's number of nodes, or a history whose last graph is the start.
    output
        The file to write, in any format of `convert`; or - for CSV on standard output.
    """
    if json and output == "-":
        raise InputError("--json needs -o FILE, since the table would share standard output")
    suffix = check_name(output)
    first: int | History = int(start) if start.lstrip("-").isdecimal() else read(start)
    simulation = Simulation(files.load(model), seed=seed, start=first)
    if seed is None:
        print_notes([f"seed: {simulation.seed}"])
    if suffix in TABLE_SUFFIXES:
        markers = marker_columns(simulation.history(0))
        with table_writer(output, overwrite=force) as writer:
            for frame in simulation.frames(steps):
                writer.write(frame.with_columns(markers))
    else:
        write(simulation.history(steps), output, overwrite=force)
    if json:
        print_json({"output": output, "steps": steps, "seed": simulation.seed})
