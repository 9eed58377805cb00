"""What score, predict and watch share: the choice of a model, and frames as JSON."""

from pathlib import Path
from typing import Annotated, Any

import polars as pl
from cyclopts import Parameter

from nechain.history.times import format_time, from_series
from nechain.inference.surprise import Model
from nechain.theory.chain import load_model

ModelFile = Annotated[
    Path | None,
    Parameter(
        help="A chain's model file in TOML. By default, the adaptive model; a forecast uses a "
        "fitted chain instead where that describes the history better."
    ),
]


def chosen_model(path: Path | None) -> Model | None:
    """The chain in a model file, if one was given."""
    return None if path is None else load_model(path)


def as_records(frame: pl.DataFrame) -> list[dict[str, Any]]:
    """A dict for each row, with dates in ISO 8601."""
    for column in frame:
        if column.dtype.is_temporal():
            times, zoned = from_series(column)
            texts = [format_time(time, zoned) for time in times]
            frame = frame.with_columns(pl.Series(column.name, texts, pl.String))
    return frame.to_dicts()
