"""Results go to standard output; notes go to standard error."""

import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

JsonFlag = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print the result as one JSON object.")
]
ForceFlag = Annotated[
    bool, Parameter(name=["--force", "-f"], negative=(), help="Replace an existing output file.")
]


def print_json(result: Mapping[str, object]) -> None:
    """Print one JSON object on one line. NumPy values are converted; NaN and infinity are null."""
    print(msgspec.json.encode(result, enc_hook=_plain).decode())


def print_notes(notes: Iterable[str]) -> None:
    """Tell the user what is not a result."""
    for note in notes:
        print(note, file=sys.stderr)


def _plain(value: Any) -> object:
    return value.tolist()
