"""nechain score: tabulate the surprise of each event, step, window or node."""

from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl

from nechain.archive.streaming import may_stream, opening_rows
from nechain.cli.common.options import (
    NO_OPTIONS,
    DataOptions,
    DataPath,
    ModelFile,
    chosen_model,
    load,
)
from nechain.cli.common.output import (
    OUTPUT,
    ForceFlag,
    JsonFlag,
    as_records,
    print_json,
    print_notes,
)
from nechain.formats.tables.writing import table_writer
from nechain.inference.anomalies.rates import RateTracker
from nechain.inference.anomalies.scores import row_anomalies
from nechain.inference.anomalies.stretches import FALSE_ALARM_RATE, checked_rate
from nechain.inference.surprise import SurpriseTables, checked_model, surprise
from nechain.inference.watch.scoring import LiveScorer, joined_nodes, joined_windows, scored_pieces
from nechain.models.score import Score
from nechain.support.errors import InputError

type Unit = Literal["event", "step", "window", "node", "stretch"]

# A table with more rows than this is scored as it is read.
OPENING_ROWS = 1 << 20


def score(
    data: DataPath,
    /,
    *,
    by: Unit | None = None,
    window: str | None = None,
    model: ModelFile = None,
    false_alarm_rate: float = FALSE_ALARM_RATE,
    output: Annotated[str, OUTPUT] = "-",
    options: DataOptions = NO_OPTIONS,
    force: ForceFlag = False,
    json: JsonFlag = False,
) -> None:
    """Tabulate surprise in bits, split into when, who and whom.

    Events and steps also get `anomaly`, which is high for what is too surprising or too frequent.
    A table in time order may be larger than memory. With --json, the totals are printed, and the
    rows too unless they go to a file.

    Example: nechain score messages.csv --window 1d -o days.csv

    Parameters
    ----------
    by
        What a row is. By default an event; a stretch is an atypical one.
    window
        The length of a window, such as 1h. It implies --by window.
    false_alarm_rate
        For --by stretch: the probability that a history with nothing wrong gets any.
    output
        The table to write: .csv, .tsv, .jsonl, .parquet or .xlsx; or - for CSV on standard output.
    """
    unit: Unit = by or ("event" if window is None else "window")
    if (unit == "window") != (window is not None):
        raise InputError("--by window and --window LENGTH go together, as in --window 1d")
    totals: dict[str, Any] = {"by": unit, "steps": 0, "events": 0, "bits": 0.0}
    pieces = _counted(_pieces(data, options, model, may_split=unit != "stretch"), totals)
    frames = _frames(pieces, unit, window or "", checked_rate(false_alarm_rate))
    rows = {}
    if json and output == "-":
        rows["rows"] = [record for frame in frames for record in as_records(frame)]
    else:
        with table_writer(output, overwrite=force) as writer:
            for frame in frames:
                writer.write(frame.with_columns(pl.col(pl.List(pl.String)).list.join(" ")))
    totals["bits_per_event"] = totals["bits"] / max(totals["events"], 1)
    if json:
        print_json(totals | rows)
    else:
        print_notes([f"{totals['bits']:,.1f} bits, {totals['bits_per_event']:.3f} an event"])


def _pieces(
    data: str, options: DataOptions, model: Path | None, *, may_split: bool
) -> Iterator[Score]:
    chosen = checked_model(chosen_model(model))
    is_plain = options.shaping() == NO_OPTIONS.shaping()
    if not (may_split and is_plain and may_stream(data, options.reading())):
        yield surprise(load(data, options), chosen)
        return
    opening, rest = opening_rows(data, options.reading(), OPENING_ROWS)
    if rest is None:
        history = opening.history()
        print_notes(history.notes)
        yield surprise(history, chosen)
        return
    print_notes([f"{opening.name}: scoring as it is read ({opening.how()})"])
    scorer = LiveScorer.for_table(opening.layout, chosen)
    yield from scored_pieces(scorer, chain([opening], rest))
    print_notes(scorer.notes)


def _counted(pieces: Iterable[Score], totals: dict[str, Any]) -> Iterator[Score]:
    for piece in pieces:
        # Only the very first step is taken as given.
        totals["bits"] += piece.total + (piece.start_bits if totals["steps"] else 0.0)
        totals["steps"] += len(piece.history.times)
        totals["events"] += piece.history.events
        yield piece


def _frames(
    pieces: Iterable[Score], unit: Unit, window: str, false_alarm_rate: float
) -> Iterator[pl.DataFrame]:
    if unit == "window":
        yield from joined_windows(piece.windows(window) for piece in pieces)
    elif unit == "node":
        yield joined_nodes(piece.nodes() for piece in pieces)
    elif unit == "stretch":
        yield from (
            SurpriseTables.of(piece).atypical(false_alarm_rate=false_alarm_rate).to_frame()
            for piece in pieces
        )
    else:
        tracker = None
        for piece in pieces:
            tracker = tracker or RateTracker(directed=piece.history.directed)
            tables = SurpriseTables.of(piece).with_anomaly(row_anomalies(tracker, piece.history))
            yield tables.events() if unit == "event" else tables.steps()
