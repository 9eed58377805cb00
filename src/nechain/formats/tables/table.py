"""A table as it was read, and the history that it describes."""

from dataclasses import dataclass, replace
from functools import cached_property

import msgspec
import polars as pl

from nechain.formats.columns import cells, time_cells
from nechain.formats.columns.guessing import as_option
from nechain.formats.source import Rows, described, naming
from nechain.formats.tables.delimited import Comments
from nechain.formats.tables.dialect import SEPARATOR_NAMES, Dialect
from nechain.formats.tables.layout import Layout
from nechain.formats.warnings import may_be_snapshots
from nechain.history.building.frames import EVENT_TYPE
from nechain.history.building.snapshots import from_snapshots
from nechain.history.building.spells import from_spells
from nechain.history.events import ADD_EDGE, CONTACT, EVENT_NAMES, TICK_NAME
from nechain.history.history import History
from nechain.support.wording import counted, listed


@dataclass(frozen=True, eq=False)
class Table:
    """Every row and column of a table, in order, and what they mean.

    The cells of a text file are strings, with null for an empty one. `node_spells` has the columns
    node, start and end, and `comments` holds the comment lines among the rows.
    """

    name: str
    frame: pl.DataFrame
    layout: Layout
    dialect: Dialect | None = None
    places: Rows | None = None
    node_spells: pl.DataFrame | None = None
    comments: Comments = ()

    @property
    def omitted(self) -> tuple[str, ...]:
        """The columns that the history leaves out."""
        roles = self.layout.roles.columns()
        used = {name for role, name in roles.items() if role != "weight"} | {*self.layout.markers}
        unused = [c.name for c in self.frame if c.name not in used and c.null_count() < len(c)]
        short = [name.removeprefix("column_") for name in unused]
        return (f"column{'s' * (len(unused) > 1)} {listed(short)}",) if unused else ()

    @property
    def rows(self) -> Rows:
        """Where each row was in the file."""
        return self.places or Rows(self.name)

    def timed(self) -> pl.Series:
        """The time, or the start, of each row."""
        return self._meant["time" if "time" in self._meant.columns else "start"]

    def events(self) -> pl.DataFrame:
        """The rows as time (or start and end), event if there is one, source, target and row.

        Rows below the weight threshold are left out; in snapshots they keep only their time.
        """
        frame, threshold = self._meant, self.layout.min_weight
        if threshold is None:
            return frame
        column = self.frame[str(self.layout.roles.weight)]
        weights = cells.as_weights(column, self.rows)
        weighed = frame["target"].is_not_null()
        if "event" in frame.columns:
            weighed = frame["event"].is_in([EVENT_NAMES[ADD_EDGE], EVENT_NAMES[CONTACT]])
        self.rows.refuse(weighed & weights.is_null(), "the weight is empty")
        kept = ~weighed | (weights >= threshold)
        if self.layout.kind == "snapshots" and "event" not in frame.columns:
            return frame.with_columns(pl.when(kept).then(pl.col("source", "target")))
        return frame.filter(kept)

    def history(self) -> History:
        """The history that the table describes. Its first note says how the table was read."""
        return self.history_of(self.events())

    def history_of(self, events: pl.DataFrame) -> History:
        """The history of some events, which may be those of several tables with this layout."""
        history = self.build(events)
        return described(history, self, self.how(), self._notes(history))

    def build(self, events: pl.DataFrame) -> History:
        """The same as `history_of`, without the notes on the reading."""
        lifetime = self.layout.lifetime
        with naming(self.name):
            history = self._of_kind(events)
            return history if lifetime is None else history.with_lifetime(lifetime)

    def how(self) -> str:
        """Which column was taken for what."""
        roles = self.layout.roles.columns()
        if self.dialect is not None and self.dialect.names is None:
            columns = f"no header, --columns {as_option(self.frame.columns, roles)}"
        else:
            pairs = (role if role == name else f"{role}={name}" for role, name in roles.items())
            columns = f"columns {', '.join(pairs)}"
        parts = [f"{SEPARATOR_NAMES[self.dialect.separator]}-separated"] if self.dialect else []
        dates = [f"times as {self.layout.time_format}"] * ("%" in (self.layout.time_format or ""))
        return ", ".join([*parts, columns, *dates])

    def with_time_format(self) -> Table:
        """This table with the format of its times settled, so that later rows are read alike."""
        if self.layout.time_format is not None:
            return self
        columns = [self._time_cells(role) for role in self._time_roles()]
        texts = [column for column in columns if column.dtype == pl.String]
        rows = self.rows
        if len(texts) > 1:
            offsets = rows.numbers(len(self.frame)) - rows.first
            rows = Rows(rows.name, rows.first, pl.concat([offsets] * len(texts)))
        found = time_cells.settle_format(pl.concat(texts), rows) if texts else None
        if found == time_cells.NUMBERS and self.dialect and self.dialect.separator == ";":
            cells.refuse_grouping_points(pl.concat(texts), rows)
        layout = msgspec.structs.replace(self.layout, time_format=found)
        return replace(self, layout=layout)

    @cached_property
    def _meant(self) -> pl.DataFrame:
        """What each row means, checked."""
        source, target = self._labels("source"), self._labels("target")
        columns = {**self._times(), "source": source, "target": target}
        needs_source, needs_target = pl.Series([True]), pl.Series([True])
        if self.layout.roles.event is not None:
            names = self.frame[self.layout.roles.event]
            self.rows.refuse(names.is_null(), "the event is empty")
            events = columns["event"] = cells.as_events(names, target.is_not_null(), self.rows)
            needs_source = events != TICK_NAME
            needs_target = events.is_in(list(EVENT_NAMES[ADD_EDGE:]))
            spare = ~needs_target & target.is_not_null()
            if spare.any():
                spare &= target.cast(pl.String).ne_missing(source.cast(pl.String))
                self.rows.refuse(spare, "a node's event takes no target, but has {}", target)
        elif self.layout.kind == "snapshots":
            needs_source, needs_target = target.is_not_null(), pl.Series([False])
        self._refuse_empty("source", source, needs_source)
        self._refuse_empty("target", target, needs_target)
        return pl.DataFrame(columns).with_columns(self.rows.numbers(len(self.frame)))

    def _refuse_empty(self, role: str, values: pl.Series, needed: pl.Series | bool = True) -> None:
        if values.has_nulls():
            name = getattr(self.layout.roles, role)
            column = "" if name == role else f" ({listed([name])})"
            self.rows.refuse(values.is_null() & needed, f"the {role}{column} is empty")

    def _labels(self, role: str) -> pl.Series:
        labels = cells.as_labels(self.frame[getattr(self.layout.roles, role)], self.name)
        if self.layout.guarded and labels.dtype == pl.String:
            labels = cells.unguarded(labels)
        if self.layout.bipartite:
            labels = ("left " if role == "source" else "right ") + labels.cast(pl.String)
        return labels

    def _time_roles(self) -> list[str]:
        return [role for role in ("time", "start", "end") if getattr(self.layout.roles, role)]

    def _time_cells(self, role: str) -> pl.Series:
        column = self.frame.get_column(getattr(self.layout.roles, role))
        if role != "time":
            return time_cells.without_open_bounds(column, role)
        if self.layout.roles.clock is not None:
            return (
                column.cast(pl.String) + " " + self.frame[self.layout.roles.clock].cast(pl.String)
            )
        return column

    def _times(self) -> dict[str, pl.Series]:
        roles = self._time_roles()
        times = [
            time_cells.as_times(self._time_cells(role), self.layout.time_format, self.rows)
            for role in roles
        ]
        if roles == ["time"]:
            self._refuse_empty("time", times[0])
        return dict(zip(roles, time_cells.alike(times, self.name), strict=True))

    def _of_kind(self, frame: pl.DataFrame) -> History:
        layout = self.layout
        directed = layout.directed is not False
        if "event" not in frame.columns:
            if layout.kind == "snapshots":
                return from_snapshots(frame, directed=layout.directed, multigraph=layout.multigraph)
            if layout.kind == "spells":
                if "time" in frame.columns:
                    frame = frame.with_columns(start="time", end="time")
                return from_spells(
                    frame, self.node_spells, directed=directed, multigraph=layout.multigraph
                )
            if layout.kind == "events":
                frame = frame.with_columns(event=pl.lit(EVENT_NAMES[ADD_EDGE], EVENT_TYPE))
        return History.from_frame(
            frame,
            kind=layout.kind,
            directed=directed,
            multigraph=layout.multigraph,
            strict=layout.strict,
        )

    def _notes(self, history: History) -> list[str]:
        notes = []
        preamble = self.dialect.preamble if self.dialect else ()
        if titles := sum(not line.startswith(("#", "%")) for line in preamble if line.strip()):
            notes.append(f"skipped {counted(titles, 'line')} above the header")
        if self.comments:
            notes.append(f"skipped {counted(len(self.comments), 'comment line')} among the rows")
        if self.layout.bipartite:
            notes.append("each side has its own ids, so labels begin with left or right")
        if self.layout.roles.event is None and may_be_snapshots(history):
            notes.append(
                f"taken as contacts; if each of its {len(history.times):,} times lists a whole "
                "graph, give --kind snapshots"
            )
        return notes


def joined_events(parts: list[pl.DataFrame], name: str) -> pl.DataFrame:
    """The events of several tables with one layout, their times in the finest of their types."""
    for role in {"time", "start", "end"} & set(parts[0].columns):
        times = time_cells.alike([part[role] for part in parts], name)
        parts = [part.with_columns(column) for part, column in zip(parts, times, strict=True)]
    return pl.concat(parts, how="vertical_relaxed")
