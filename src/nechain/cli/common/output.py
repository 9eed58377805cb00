"""Results go to standard output; notes go to standard error."""

import sys
from collections.abc import Iterable, Mapping
from typing import Annotated, Any

import msgspec
from cyclopts import Parameter

from nechain.support.errors import InputError

# A flag with no --no- form.
Switch = Annotated[bool, Parameter(negative=(), show_default=False)]
# A value that may begin with a hyphen, as - and negative times do.
HYPHENS = Parameter(allow_leading_hyphen=True)
OUTPUT = Parameter(name=["--output", "-o"], allow_leading_hyphen=True)
JsonFlag = Annotated[
    bool, Parameter(name="--json", negative=(), help="Print the result as one JSON object.")
]
ForceFlag = Annotated[
    bool, Parameter(name=["--force", "-f"], negative=(), help="Replace an existing output file.")
]


def check_json_is_alone(output: str, json: bool) -> None:
    """Refuse to put both the JSON and the output itself on standard output."""
    if json and output == "-":
        raise InputError("--json needs -o FILE, since both would go to standard output")


def print_json(result: Mapping[str, object]) -> None:
    """Print one JSON object on one line. NumPy values are converted; NaN and infinity are null."""
    print(msgspec.json.encode(result, enc_hook=_plain).decode())


def print_notes(notes: Iterable[str]) -> None:
    """Tell the user what is not a result."""
    for note in notes:
        print(note, file=sys.stderr)


def _plain(value: Any) -> object:
    return value.tolist()
