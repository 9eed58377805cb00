"""nechain predict: say what is likely to come next."""

from pathlib import Path
from typing import Annotated

import numpy as np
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
from nechain.history.history import History
from nechain.inference.forecasting.forecast import forecast
from nechain.inference.forecasting.predictor import Predictor
from nechain.inference.forecasting.predictor import predict as predictor_of
from nechain.models.adaptive.model import Adaptive
from nechain.support.errors import InputError
from nechain.support.wording import counted
lazy from nechain.formats.queries import read_queries
lazy from nechain.inference.link_evaluation import evaluate_prediction


def predict(
    data: DataPath,
    /,
    *names: str,
    node: Annotated[str | None, HYPHENS] = None,
    departures: Switch = False,
    queries: Path | None = None,
    evaluate: Switch = False,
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
    """List likely events, partners or departures; answer queries; or make a forecast.

    Example: nechain predict links.csv edges triangles --steps 30

    Parameters
    ----------
    names
        The properties to forecast, as for track. By default, nodes and edges.
    node
        List this node's likeliest next partners.
    departures
        List the nodes and edges most likely to go.
    queries
        A table of time, source and perhaps edge_type: list each row's likeliest targets. With a
        column target, give that target's probability instead.
    evaluate
        Say how well the last 15% of the links are predicted, beside EdgeBank and recency.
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
        Fixes what is simulated or sampled.
    output
        The table to write: .csv, .tsv, .jsonl, .parquet or .xlsx; or - for CSV on standard output.
    """
    properties = property_names(names)
    is_forecast = bool(properties) or steps is not None or until is not None
    if is_forecast + departures + (node is not None) + (queries is not None) + evaluate > 1:
        raise InputError(
            "ask for one of --node, --departures, --queries, --evaluate and a forecast at a time"
        )
    if is_forecast and (steps is None) == (until is None):
        raise InputError("a forecast needs either --steps N or --until TIME")
    chosen = chosen_model(model)
    if (evaluate or queries is not None) and not isinstance(chosen, Adaptive | None):
        raise InputError("--queries and --evaluate use the adaptive model, and cannot take a chain")
    adaptive = chosen if isinstance(chosen, Adaptive) else Adaptive()
    asked = None if queries is None else read_queries(queries, options.time_format)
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
    elif asked is not None:
        name, frame, facts = "queries", _answers(adaptive, history, asked, count), {}
    elif evaluate:
        name, frame, facts = (
            "evaluation",
            evaluate_prediction(history, adaptive, seed=seed or 0),
            {},
        )
    else:
        predictor = predictor_of(history, chosen, seed=seed or 0)
        (name, frame), facts = _listed(predictor, node, departures, count), {}
    write_table(frame, output, force=force, json=json)
    if json:
        print_json({"after": history.format_time(history.end), **facts, name: as_records(frame)})


def _answers(model: Adaptive, history: History, queries: pl.DataFrame, count: int) -> pl.DataFrame:
    _note_unknown(queries, history)
    if "target" in queries.columns:
        return queries.with_columns(probability=np.exp2(model.score_pairs(history, queries)))
    best = model.top_targets(history, queries, count)
    return queries[best["query"]].hstack(best.drop("query"))


def _note_unknown(queries: pl.DataFrame, history: History) -> None:
    """A label that the history lacks may be a new node, or a slip."""
    types = pl.Series(dtype=pl.String) if history.edge_types is None else history.edge_types
    for column in queries.drop("time"):
        known = (types if column.name == "edge_type" else history.labels).cast(pl.String)
        texts = column.cast(pl.String).drop_nulls()
        unknown = texts.filter(~texts.is_in(known.unique().implode()))
        if len(unknown):
            taken = "no type" if column.name == "edge_type" else "a new node"
            print_notes(
                [
                    f"in {counted(len(unknown), 'row')} of the queries, the {column.name} is not "
                    f"in the history, such as {unknown[0]!r}; it is taken as {taken}"
                ]
            )


def _listed(
    predictor: Predictor, node: str | None, departures: bool, count: int
) -> tuple[str, pl.DataFrame]:
    if node is not None:
        return "partners", predictor.partners(node, count)
    if departures:
        return "departures", predictor.departures(count)
    return "events", predictor.events(count)
