"""nechain predict: say what is likely to come next."""

from typing import Annotated

import polars as pl
from cyclopts import Parameter

from nechain.cli.common.options import (
    NO_OPTIONS,
    DataOptions,
    DataPath,
    ModelFile,
    chosen_model,
    load,
)
from nechain.cli.common.output import (
    HYPHENS,
    OUTPUT,
    ForceFlag,
    JsonFlag,
    Switch,
    as_records,
    print_json,
    print_notes,
    property_names,
    write_table,
)
from nechain.cli.common.workers import ALL_CORES, Workers
from nechain.inference.forecasting import continuations
from nechain.inference.forecasting.forecast import forecast
from nechain.support.errors import InputError


def predict(
    data: DataPath,
    /,
    *names: str,
    node: Annotated[str | None, HYPHENS] = None,
    departures: Switch = False,
    count: int = 10,
    steps: Annotated[int | None, Parameter(name=["--steps", "-n"])] = None,
    until: Annotated[str | None, HYPHENS] = None,
    runs: int = 200,
    level: float = 0.9,
    seed: int | None = None,
    model: ModelFile = None,
    output: Annotated[str, OUTPUT] = "-",
    options: DataOptions = NO_OPTIONS,
    parallel: Workers = ALL_CORES,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """List the likeliest next events; or a node's partners, or departures; or make a forecast.

    Example: nechain predict links.csv edges triangles --steps 30

    Parameters
    ----------
    names
        The properties to forecast, as for track. By default, nodes and edges.
    node
        List this node's likeliest next partners.
    departures
        List the nodes and edges most likely to go.
    count
        How many to list.
    steps
        Forecast so many steps ahead.
    until
        Forecast up to this time.
    runs
        The number of simulations behind a forecast.
    level
        The probability that a forecast's interval holds the truth.
    seed
        Fixes what is simulated.
    output
        The table to write: .csv, .tsv, .jsonl, .parquet or .xlsx; or - for CSV on standard output.
    """
    properties = property_names(names)
    is_forecast = bool(properties) or steps is not None or until is not None
    if is_forecast + departures + (node is not None) > 1:
        raise InputError("ask for one of --node, --departures and a forecast at a time")
    if is_forecast and (steps is None) == (until is None):
        raise InputError("a forecast needs either --steps N or --until TIME")
    chosen = chosen_model(model)
    history = load(data, options)
    if is_forecast:
        with parallel.executor() as executor:
            made = forecast(
                history,
                *properties,
                steps=steps,
                until=until,
                model=chosen,
                runs=runs,
                level=level,
                seed=seed,
                executor=executor,
            )
        print_notes([f"seed: {made.seed}"] * (seed is None))
        name, frame, facts = "forecast", made.to_frame(), {"level": level, "seed": made.seed}
    else:
        predictor = continuations.predict(history, chosen, seed=seed or 0)
        (name, frame), facts = _listed(predictor, node, departures, count), {}
    write_table(frame, output, force=force, json=json)
    if json:
        print_json({"after": history.format_time(history.end), **facts, name: as_records(frame)})


def _listed(
    predictor: continuations.Predictor, node: str | None, departures: bool, count: int
) -> tuple[str, pl.DataFrame]:
    if node is not None:
        return "partners", predictor.partners(node, count)
    if departures:
        return "departures", predictor.departures(count)
    return "events", predictor.events(count)
