"""The options that commands share: how to read and shape DATA, and which model to use."""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Group, Parameter

from nechain.cli.common.output import print_notes
from nechain.support.errors import InputError
lazy from nechain.archive.reading import read_shaped
lazy from nechain.formats.node_lists import read_labels, read_map, split_labels
lazy from nechain.formats.options import ReadOptions
lazy from nechain.history.history import History
lazy from nechain.history.shaping import Shaping
lazy from nechain.inference.surprise import Model
lazy from nechain.theory.chain import load_model

_READING = Group.create_ordered("Reading")
_SHAPING = Group.create_ordered("Shaping")

DataPath = Annotated[
    str,
    Parameter(
        allow_leading_hyphen=True,
        help="A table, a GEXF or DGS file, a folder or archive of snapshots, a .nec archive, "
        "or - for standard input.",
    ),
]
ModelFile = Annotated[
    Path | None,
    Parameter(
        help="A chain's model file in TOML. By default, the adaptive model; a forecast uses a "
        "fitted chain instead where that describes the history better."
    ),
]


def _reading(text: str, name: str | None = None) -> Parameter:
    return Parameter(name=name, help=text, group=_READING, negative=(), show_default=False)


def _shaping(text: str, name: str | None = None) -> Parameter:
    # Times may be negative, and ranges of them are not numbers.
    return Parameter(
        name=name,
        help=text,
        group=_SHAPING,
        negative=(),
        show_default=False,
        allow_leading_hyphen=True,
    )


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class DataOptions:
    """How to read DATA and shape it. A command takes it as `options: DataOptions = NO_OPTIONS`."""

    kind: Annotated[
        Literal["contacts", "events", "spells", "snapshots"] | None,
        _reading("What a row is, where the file does not say."),
    ] = None
    columns: Annotated[
        str | None,
        _reading(
            "The role of each column in order, such as time,source,target (_ skips one; also "
            "event, start, end, weight, edge_type, clock, censored, increment, and source:NAME or "
            "target:NAME for a node attribute), or role=name pairs such as time=sent."
        ),
    ] = None
    directed: Annotated[bool, _reading("Edges have a direction.")] = False
    undirected: Annotated[bool, _reading("Edges have no direction.")] = False
    multigraph: Annotated[bool, _reading("Keep parallel edges apart.")] = False
    bipartite: Annotated[
        bool | None,
        Parameter(
            help="Source 1 and target 1 are two nodes, as a user and an item.", group=_READING
        ),
    ] = None
    time_format: Annotated[
        str | None,
        _reading("How times are written: a pattern such as '%d/%m/%Y %H:%M', or unix or unix_ms."),
    ] = None
    node_table: Annotated[
        Path | None, _reading("A table of node, start and end, to go with a table of spells.")
    ] = None
    node_attributes: Annotated[
        Path | None,
        _reading("A table whose first column is the node, the rest its attributes."),
    ] = None
    topology_only: Annotated[
        bool, _reading("Leave out node attributes, weights, types and all other columns.")
    ] = False
    node_key: Annotated[
        str | None, _reading("The attribute that identifies a node in GraphML, GML or GEXF, or id.")
    ] = None
    name_pattern: Annotated[
        str | None,
        _reading("Where the time is in a snapshot's name, such as 'net-%d.%m.%Y' or 'step{}'."),
    ] = None
    hash_lines: Annotated[
        Literal["rows", "comments"] | None,
        _reading("What the lines are that begin with # or % and have the cells of a row."),
    ] = None
    sheet: Annotated[str | None, _reading("The sheet of a workbook.")] = None
    strict: Annotated[bool, _reading("Refuse an event that contradicts the state.")] = False

    start: Annotated[str | None, _shaping("Start at this time.", "--from")] = None
    end: Annotated[str | None, _shaping("End at this time, which is kept.", "--to")] = None
    exclude: Annotated[
        tuple[str, ...], _shaping("Leave out the times FROM..TO. May be repeated.")
    ] = ()
    every: Annotated[str | None, _shaping("Resample to steps of this length, such as 1d.")] = None
    lifetime: Annotated[
        str | None, _shaping("How long a contact lasts as an edge, such as 20s, 7d or forever.")
    ] = None
    min_weight: Annotated[float | None, _shaping("Leave out edges that weigh less.")] = None
    nodes: Annotated[
        str | None, _shaping("Keep only these nodes: a,b,c, or @FILE with a label on each line.")
    ] = None
    rename: Annotated[
        str | None,
        _shaping(
            "Rename nodes by PATTERN=NAME (a regular expression; '-[a-z0-9]+$=' drops a suffix), "
            "or by @FILE, a table of old and new labels."
        ),
    ] = None

    def reading(self) -> ReadOptions:
        """The options that decide how the source is read."""
        if self.directed and self.undirected:
            raise InputError("give --directed or --undirected, not both")
        return ReadOptions(
            kind=self.kind,
            columns=self.columns,
            directed=self.directed if self.directed or self.undirected else None,
            multigraph=self.multigraph or None,
            bipartite=self.bipartite,
            strict=self.strict,
            time_format=self.time_format,
            min_weight=self.min_weight,
            node_table=self.node_table,
            node_attributes=self.node_attributes,
            topology_only=self.topology_only or None,
            node_key=self.node_key,
            name_pattern=self.name_pattern,
            hash_lines=self.hash_lines,
            sheet=self.sheet,
        )

    def shaping(self) -> Shaping:
        """The options that shape the history once it is read."""
        return Shaping(
            start=self.start,
            end=self.end,
            exclude=list(self.exclude),
            every=self.every,
            lifetime=self.lifetime,
            nodes=None if self.nodes is None else _labels(self.nodes),
            rename=None if self.rename is None else _renaming(self.rename),
        )


NO_OPTIONS = DataOptions()


def load(path: str | Path, options: DataOptions = NO_OPTIONS) -> History:
    """Read and shape DATA, and say on standard error how it was read."""
    history = read_shaped(path, options.reading(), options.shaping())
    print_notes(history.notes)
    return history


def _labels(given: str) -> list[str]:
    return read_labels(given[1:]) if given.startswith("@") else split_labels(given)


def _renaming(given: str) -> dict[str, str] | tuple[str, str]:
    if given.startswith("@"):
        return read_map(given[1:])
    pattern, sign, name = given.rpartition("=")
    return (pattern, name) if sign else (given, "")


def chosen_model(path: Path | None) -> Model | None:
    """The chain in a model file, if one was given."""
    return None if path is None else load_model(path)
