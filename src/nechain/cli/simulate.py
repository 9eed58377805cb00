"""nechain simulate: draw a history from a model file."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nechain.archive.reading import read
from nechain.cli.common.output import (
    OUTPUT,
    ForceFlag,
    JsonFlag,
    check_json_is_alone,
    print_json,
    print_notes,
    write_table,
)
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.formats.registry import TABLE_SUFFIXES
from nechain.formats.tables.writing import table_writer
from nechain.formats.writing import check_name, marker_columns, write
from nechain.history.history import History
from nechain.inference.ensembles import sweep
from nechain.models.chain.simulation import Simulation
from nechain.support.errors import InputError
from nechain.support.seeds import settle_seed
from nechain.theory.chain import load_model


def simulate(
    *models: Path,
    steps: Annotated[int, Parameter(name=["--steps", "-n"])] = 1000,
    seed: int | None = None,
    start: str = "1",
    output: Annotated[str, OUTPUT] = "-",
    runs: int | None = None,
    track: str = "nodes,edges,bits_per_step",
    points: int = 100,
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Simulate a chain. A table is written as it is drawn, so any length fits in memory.

    Example: nechain simulate chain.toml --steps 100000 --seed 1 -o history.csv

    Example: nechain simulate sparse.toml dense.toml --runs 200 --track edges,triangles

    Parameters
    ----------
    models
        A model file in TOML; with --runs, any number of them.
    steps
        The number of steps after the start graph.
    seed
        Fixes the result. Without it, the seed that was drawn is printed.
    start
        The start graph's number of nodes, or a history whose last graph is the start.
    output
        The file to write, in any format of `convert`; or - for CSV on standard output.
    runs
        Simulate so many times, and write the mean and spread of tracked properties, not a history.
    track
        With --runs, the properties: any of `track`, and bits_per_step.
    points
        With --runs, at how many evenly spaced steps to summarise.
    """
    if len(models) != 1 and not (models and runs is not None):
        raise InputError("give one model file, or several with --runs")
    if runs is None:
        check_json_is_alone(output, json)
    check_name(output)
    chains = {str(path): load_model(path) for path in models}
    first: int | History = int(start) if start.lstrip("-").isdecimal() else read(start)
    result: dict[str, object] = {"steps": steps, "seed": (drawn := settle_seed(seed))}
    if seed is None:
        print_notes([f"seed: {drawn}"])
    if runs is None:
        simulation = Simulation(chains[str(models[0])], seed=drawn, start=first)
        _write_history(simulation, steps, output, force=force)
    else:
        with parallel.executor() as executor:
            summary = sweep(
                lambda model: chains[model],
                {"model": list(chains)},
                steps,
                runs=runs,
                track=track.split(","),
                points=points,
                start=first,
                seed=drawn,
                executor=executor,
            ).to_frame()
        result |= {"runs": runs, "summary": summary.to_dicts()}
        write_table(summary, output, force=force, json=json)
    if json:
        print_json({"output": None if output == "-" else output} | result)


def _write_history(simulation: Simulation, steps: int, output: str, *, force: bool) -> None:
    if check_name(output) not in TABLE_SUFFIXES:
        write(simulation.history(steps), output, overwrite=force)
        return
    markers = marker_columns(simulation.history(0))
    with table_writer(output, overwrite=force) as writer:
        for frame in simulation.frames(steps):
            writer.write(frame.with_columns(markers))
