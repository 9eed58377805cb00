"""The registry of file formats: how each is recognised, named and read.

A format holds either a table, whose cells `tables.parsing` interprets, or a whole history.
"""

import os
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import BinaryIO, NoReturn

from nechain.formats.dgs import is_dgs, read_dgs, write_dgs
from nechain.formats.files import PARQUET_MAGIC, ZIP_MAGIC, File, format_suffix
from nechain.formats.gexf import read_gexf, write_gexf
from nechain.formats.graphml import is_graph_file
from nechain.formats.options import ReadOptions
from nechain.formats.source import Source
from nechain.formats.tables.data_frames import parquet_cells
from nechain.formats.tables.delimited import Cells
from nechain.formats.tables.json_rows import is_json, json_file_cells
from nechain.formats.xml import xml_format
from nechain.history.history import History
from nechain.support.errors import InputError

# The separator that each extension of delimited text stands for. "" is standard output's.
SEPARATORS = {".csv": ",", ".tsv": "\t", ".txt": "\t", "": ","}

_OLD_WORKBOOK_MAGIC = b"\xd0\xcf\x11\xe0"
# These would pass for edge lists, and give the wrong edges.
_OTHER_GRAPH_TEXT = re.compile(
    rb"(?i)(\xef\xbb\xbf)?\s*(%+MatrixMarket\s+matrix|\*(vertices|network)\s|dl\s+n\s*=)"
)


@dataclass(frozen=True, eq=False)
class Format:
    """A file format. `suffixes` are the extensions under which it is written.

    Delimited text and workbooks have no reader here, since their header must be found first.
    """

    recognises: Callable[[File], bool]
    suffixes: tuple[str, ...] = ()
    read_cells: Callable[[File, ReadOptions], Cells] | None = None
    read_history: Callable[[File, ReadOptions], Source] | None = None
    write_history: Callable[[History, BinaryIO], None] | None = None


def _refusal(cause: str) -> Callable[[File, ReadOptions], NoReturn]:
    def refuse(file: File, options: ReadOptions) -> NoReturn:
        raise InputError(f"{file.name}: {cause}")

    return refuse


PARQUET = Format(
    lambda file: file.data.startswith(PARQUET_MAGIC),
    (".parquet",),
    read_cells=lambda file, _: parquet_cells(file),
)
WORKBOOK = Format(lambda file: file.data.startswith((ZIP_MAGIC, _OLD_WORKBOOK_MAGIC)), (".xlsx",))
STATIC_GRAPH = Format(
    is_graph_file,
    read_history=_refusal(
        "is one graph, not a history; give a folder or an archive of such files, "
        "each named for its time"
    ),
)
GEXF = Format(
    lambda file: xml_format(file) == "gexf",
    (".gexf",),
    read_history=read_gexf,
    write_history=write_gexf,
)
OTHER_XML = Format(
    lambda file: xml_format(file) is not None, read_history=_refusal("is neither GEXF nor GraphML")
)
DGS = Format(is_dgs, (".dgs",), read_history=read_dgs, write_history=write_dgs)
OTHER_GRAPH_TEXT = Format(
    lambda file: bool(_OTHER_GRAPH_TEXT.match(file.data)) or file.suffix == ".adjlist",
    read_cells=_refusal(
        "is a Matrix Market, Pajek, UCINET or adjacency-list file, which nechain does not read; "
        "save it as an edge list or as GraphML"
    ),
)
JSON_LINES: Format = Format(
    lambda file: is_json(file.data) or file.suffix in (".json", *JSON_LINES.suffixes),
    (".jsonl", ".ndjson"),
    read_cells=lambda file, _: json_file_cells(file),
)
DELIMITED = Format(lambda _: True, tuple(SEPARATORS))

# A file has the first of these formats that recognises it.
_FORMATS = (
    *(PARQUET, WORKBOOK, STATIC_GRAPH, GEXF, OTHER_XML, DGS, OTHER_GRAPH_TEXT, JSON_LINES),
    DELIMITED,
)
TABLE_SUFFIXES = tuple(
    s for each in (DELIMITED, JSON_LINES, PARQUET, WORKBOOK) for s in each.suffixes
)
HISTORY_SUFFIXES = tuple(s for each in _FORMATS if each.write_history for s in each.suffixes)


def detect(file: File) -> Format:
    """The format of a file, from its name and its first bytes."""
    return next(each for each in _FORMATS if each.recognises(file))


def named_by(path: str | os.PathLike[str]) -> Format | None:
    """The format that a name's extension asks for, under that of any compression."""
    return next((each for each in _FORMATS if format_suffix(path) in each.suffixes), None)
