"""The small lists that options name: some nodes, or their new names."""

import csv
import os

from nechain.formats.files import checked_text, read_file
from nechain.formats.options import ReadOptions
from nechain.formats.tables.parsing import cells_of
from nechain.support.errors import InputError


def split_labels(text: str) -> list[str]:
    """Labels between commas. Quotes protect one that holds a comma."""
    rows = csv.reader(text.splitlines(), skipinitialspace=True)
    return [label.strip() for row in rows for label in row if label.strip()]


def read_labels(path: str | os.PathLike[str]) -> list[str]:
    """The label on each line of a file."""
    file = read_file(path)
    lines = checked_text(file.name, file.data).decode().split("\n")
    return [line.strip() for line in lines if line.strip()]


def read_map(path: str | os.PathLike[str]) -> dict[str, str]:
    """A table whose first two columns are the old and the new label."""
    cells, _ = cells_of(read_file(path), ReadOptions(), least_width=2)
    frame, rows = cells.frame, cells.rows
    if frame.width < 2:
        raise InputError(f"{rows.name}: needs two columns, the old label and the new")
    old, new = (frame.to_series(place).cast(str) for place in range(2))
    rows.refuse(old.is_null() | new.is_null(), "needs both the old label and the new")
    names = dict(zip(old, new, strict=True))
    rows.refuse(old.replace_strict(names) != new, "{} is given two new labels", old)
    return names
