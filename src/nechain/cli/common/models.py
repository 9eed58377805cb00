"""The --model option of score and predict."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nechain.inference.surprise import Model
lazy from nechain.theory.chain import load_model

ModelFile = Annotated[
    Path | None,
    Parameter(
        help="A chain's model file in TOML. By default, the adaptive model; a forecast uses a "
        "fitted chain instead where that describes the history better."
    ),
]


def chosen_model(path: Path | None) -> Model | None:
    """The chain in a model file, if one was given."""
    if path is None:
        return None

    return load_model(path)
