"""The history in a dynamic GEXF file."""

import polars as pl

from nechain.formats.columns.cells import heavy_enough
from nechain.formats.files import File
from nechain.formats.gexf import exact
from nechain.formats.gexf.document import Document, read_document
from nechain.formats.gexf.spells import parse_times, spell_frame, with_changing_weights
from nechain.formats.graph_data import ID, NodeAttributes, light_edges_note
from nechain.formats.options import ReadOptions, first_given
from nechain.formats.source import Built, RowPlaces, naming
from nechain.history.building.spells import from_spells
from nechain.history.content import KINDS
from nechain.history.edge_data import SCHEMA, WEIGHT
from nechain.history.history import History
from nechain.support.errors import InputError
from nechain.support.wording import listed, quoted


def read_gexf(file: File, options: ReadOptions) -> Built:
    """The history in a GEXF file, with its node attributes, edge weights and edge types."""
    events = exact.recorded_events(file)
    document = read_document(file, nodes_only=events is not None)
    reader = _Reader(file.name, document, options)
    history = reader.of_numbered_events() if events is None else reader.of_events(events)
    if history is None:
        history = reader.of_spells()
    if "lifetime" in document.facts:
        with naming(file.name):
            history = history.with_lifetime(document.facts["lifetime"])
    attributes = NodeAttributes()
    attributes.add(document.graph.node_values(reader.labels, options.node_key))
    unused = (reader.unused | attributes.unused | document.graph.other_data) - {options.node_key}
    omitted = (f"the attributes {listed(sorted(unused))}",) if unused else ()
    how = f"GEXF, nodes matched by {quoted(options.node_key or ID)}"
    return Built(file.name, attributes.attached(history), how, omitted, reader.notes)


class _Reader:
    def __init__(self, name: str, document: Document, options: ReadOptions) -> None:
        self._name, self._document, self._options = name, document, options
        self._directed, self._two_way = document.graph.direction(options, name)
        stated = document.facts.get("multigraph") == "true"
        self._multigraph = bool(first_given(options.multigraph, stated))
        self._kind = next((kind for kind in KINDS if kind == document.facts.get("kind")), None)
        self.labels = document.graph.labels(options.node_key, name)
        self.unused: set[str] = set()
        self.notes: tuple[str, ...] = ()

    def of_events(self, events: pl.DataFrame) -> History:
        """The history of the events that nechain wrote."""
        return self._with_options(self._as_written(events))

    def of_numbered_events(self) -> History | None:
        """The history that the spells number, unless they do not or have been edited."""
        events = None if self._kind is None else exact.numbered_events(self._document)
        if events is None or any(values for _, _, values in self._document.graph.edges):
            return None
        try:
            history = self._as_written(events)
        except InputError:
            return None
        is_intact = exact.agrees_with_spells(history, events, self._document)
        return self._with_options(history) if is_intact else None

    def of_spells(self) -> History:
        """The history that any reader of GEXF would see."""
        self._options.require_kind(self._name, "spells", "contacts")
        if not self._document.spells:
            raise InputError(f"{self._name}: holds no nodes")
        spells = spell_frame(self._document, self._name, self._options)
        nodes = spells.drop_nulls("node").with_columns(pl.col("node").replace(self.labels))
        edges = self._edges(spells.drop_nulls("edge"))
        shape = {"directed": self._directed, "multigraph": self._multigraph}
        with naming(self._name):
            if self._are_contacts(edges, nodes):
                return History.from_frame(edges.rename({"start": "time"}), kind="contacts", **shape)
            return from_spells(edges, nodes, **shape)

    def _edges(self, spells: pl.DataFrame) -> pl.DataFrame:
        """The spells of the edges with their ends and data. A mutual edge gives two of each."""
        graph, least = self._document.graph, self._options.min_weight
        described, self.unused = graph.edge_frame(self.labels)
        edges = spells.filter(~pl.col("is_weight"))
        edges = edges.hstack(described[edges["edge"]])
        if self._document.weights and (least is not None or not self._options.topology_only):
            edges = with_changing_weights(edges, spells.filter("is_weight"))
        if least is not None:
            if self._document.weights:
                heavy = edges[WEIGHT] >= least
            else:
                heavy = graph.heavy_edges(least, self._name).gather(edges["edge"])
            edges, self.notes = edges.filter(heavy), light_edges_note(int((~heavy).sum()), least)
        if self._options.topology_only:
            edges = edges.drop(*SCHEMA, strict=False)
        returns = edges.filter(pl.col("edge").is_in(self._two_way))
        return pl.concat([edges, returns.with_columns(source="target", target="source")])

    def _are_contacts(self, edges: pl.DataFrame, nodes: pl.DataFrame) -> bool:
        """Whether every edge is a moment, and the nodes tell nothing that the edges do not."""
        if self._options.kind is not None:
            return self._options.kind == "contacts"
        if edges.is_empty() or not edges["start"].eq_missing(edges["end"]).all():
            return False
        if not nodes["node"].is_in(pl.concat([edges["source"], edges["target"]]).implode()).all():
            return False
        if self._kind == "contacts":
            # nechain gives each node a spell from its first contact to the last time.
            return (nodes["end"] > edges["start"].sort()[-1:]).all()
        spells = self._document.spells
        return not any(spell.start or spell.end for spell in spells if spell.edge is None)

    def _as_written(self, events: pl.DataFrame) -> History:
        document = self._document
        rows = RowPlaces(self._name, noun="event")
        times = parse_times(events["time"].to_list(), document.settings, rows, ReadOptions())
        with naming(self._name):
            return History.from_frame(
                events.with_columns(time=times),
                kind=self._kind or "events",
                directed=document.graph.directed,
                multigraph=document.facts.get("multigraph") == "true",
            )

    def _with_options(self, history: History) -> History:
        """A history that nechain wrote, as the caller asks to read it."""
        options = self._options
        options.require_kind(self._name, history.kind)
        is_same_shape = (self._directed, self._multigraph) == (history.directed, history.multigraph)
        changes = (options.time_format, options.min_weight, options.node_key)
        if is_same_shape and changes == (None, None, None):
            return history
        events = history.to_frame().with_columns(pl.col("source", "target").replace(self.labels))
        if options.time_format is not None:
            texts = events["time"].cast(pl.String).to_list()
            rows = RowPlaces(self._name, noun="event")
            events = events.with_columns(time=parse_times(texts, {}, rows, options))
        if options.min_weight is not None:
            is_edge = events["target"].is_not_null()
            weights = events[WEIGHT].to_list() if WEIGHT in events else [None] * len(events)
            light = is_edge & ~heavy_enough(weights, options.min_weight, self._name)
            dropped = light & (events["event"] != "remove_edge")
            events, self.notes = (
                events.filter(~light),
                light_edges_note(int(dropped.sum()), options.min_weight),
            )
        with naming(self._name):
            return History.from_frame(
                events,
                kind=history.kind,
                directed=self._directed,
                multigraph=self._multigraph,
                strict=options.strict,
            )
