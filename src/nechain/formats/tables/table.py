"""A table as it was read, and the history that it describes."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import msgspec
import numpy as np
import polars as pl

from nechain.formats.columns import attributes, cells, clocks, edge_values, time_cells, timesets
from nechain.formats.columns.roles import ENDS, as_option, attribute_of, is_unnamed
from nechain.formats.source import RowPlaces, described, naming
from nechain.formats.tables.cell_types import Original
from nechain.formats.tables.delimited import Comments
from nechain.formats.tables.dialect import SEPARATOR_NAMES, Dialect
from nechain.formats.tables.direction import are_undirected
from nechain.formats.tables.layout import Layout, declared_names
from nechain.formats.warnings import may_be_snapshots
from nechain.history.building.frames import EVENT_TYPE
from nechain.history.building.snapshots import from_snapshots
from nechain.history.building.spells import from_spells
from nechain.history.content import Stored
from nechain.history.edge_data import EDGE_TYPE, WEIGHT
from nechain.history.events import ADD_EDGE, CONTACT, EVENT_NAMES, TICK_NAME
from nechain.history.history import History
from nechain.history.times import from_series
from nechain.support.wording import counted, listed, quoted


@dataclass(frozen=True, eq=False)
class Table:
    """Every row and column of a table, in order, and what they mean.

    The cells of a text file are strings, with null for an empty one. `node_spells` has the columns
    node, start and end, and `node_values` has tables of nodes and their attributes.
    `comments` holds the comment lines among the rows. With
    `infers_direction`, nothing stated the layout's direction, so the contacts decided it.
    """

    name: str
    frame: pl.DataFrame
    layout: Layout
    dialect: Dialect | None = None
    places: RowPlaces | None = None
    node_spells: pl.DataFrame | None = None
    node_values: tuple[pl.DataFrame, ...] = ()
    comments: Comments = ()
    infers_direction: bool = False
    original: Original = field(default_factory=Original)

    @property
    def omitted(self) -> tuple[str, ...]:
        """The columns whose values the history does not hold."""
        data = self.layout.data_columns
        events = self.events() if data else pl.DataFrame()
        table, _ = self._with_fixed_attributes(events)
        is_whole = WEIGHT in data and not events[WEIGHT].is_nan().any()
        return table._columns_besides(None if is_whole else self.layout.roles.weight)

    @property
    def rows(self) -> RowPlaces:
        """Where each row was in the file."""
        return self.places or RowPlaces(self.name)

    @cached_property
    def meanings(self) -> pl.DataFrame:
        """What each row means to the topology. A time set gives its first entry."""
        source, target = self._labels("source"), self._labels("target")
        columns = {**self._times(), "source": source, "target": target}
        needs_source = needs_target = pl.Series([True])
        if (events := self._events(target)) is not None:
            columns["event"] = events
            needs_source = events != TICK_NAME
            needs_target = events.is_in(list(EVENT_NAMES[ADD_EDGE:]))
            spare = ~needs_target & target.is_not_null()
            if spare.any():
                spare &= target.cast(pl.String).ne_missing(source.cast(pl.String))
                self.rows.refuse(spare, "a node's event takes no target, but has {}", target)
        elif self.layout.kind == "snapshots":
            needs_source, needs_target = target.is_not_null(), pl.Series([False])
        elif self.layout.unset is not None:
            needs_source, needs_target = target.is_not_null(), source.is_not_null()
        self._refuse_empty("source", source, needs_source)
        self._refuse_empty("target", target, needs_target)
        return pl.DataFrame(columns).with_columns(self.rows.numbers(len(self.frame)))

    def timed(self) -> pl.Series:
        """The time, or the start, of each row."""
        return self.meanings["time" if "time" in self.meanings.columns else "start"]

    def events(self) -> pl.DataFrame:
        """The rows as time (or start and end), event if there is one, source, target and row.

        Rows that `dropped` counts are left out; in snapshots they keep only their time. Spells may
        also have `censored`: the time at which one without an end was last seen. Each of the
        layout's `data_columns` follows under its role, with NaN for a weight that is no number.
        """
        frame = self.meanings.hstack(self._data) if self._data else self.meanings
        if self.layout.is_row_for_row:
            return frame
        kept = pl.repeat(True, len(frame), eager=True)
        for is_dropped in self._drops.values():
            kept &= ~is_dropped
        if self.layout.roles.timeset is not None:
            entries = self._timesets.filter(kept.gather(self._timesets["index"]))
            return frame[entries["index"]].with_columns(entries.drop("index"))
        if self.layout.kind == "snapshots" and "event" not in frame.columns:
            return frame.with_columns(pl.when(kept).then(pl.col("source", "target")))
        return frame.filter(kept)

    def dropped(self) -> Counter[str]:
        """How many rows are left out for each reason."""
        return Counter({reason: int(rows.sum()) for reason, rows in self._drops.items()})

    def history(self) -> History:
        """The history that the table describes. Its first note says how the table was read."""
        ends = self._numbered_ends
        if ends is None or self.layout.kind != "contacts" or not self.layout.is_row_for_row:
            return self.history_of(self.events())
        # Integers are coded several times as fast as their text.
        history = self.history_of(self.events().with_columns(**ends))
        assert isinstance(history.content, Stored)
        labels = history.labels.cast(pl.String)
        return replace(history, content=replace(history.content, labels=labels))

    def history_of(self, events: pl.DataFrame, dropped: Counter[str] | None = None) -> History:
        """The history of some events, which may be those of several tables with this layout."""
        if self.layout.roles.attributes:
            # Labels are then hashed once, for both the attributes and the history.
            events = events.cast(
                {end: pl.Categorical for end in ENDS if events[end].dtype == pl.String}
            )
        table, found = self._with_fixed_attributes(events)
        history, layout = self._built(events, found), self.layout
        notes = self._notes(history, self.dropped() if dropped is None else dropped)
        notes += self._data_notes(events, found)
        is_weighed = layout.weighted or layout.min_weight is not None
        unused = table._columns_besides(None if is_weighed else layout.roles.weight)
        return described(history, self.name, table.how(), unused, notes)

    def build(self, events: pl.DataFrame) -> History:
        """The same as `history_of`, without the notes on the reading."""
        return self._built(events, self._with_fixed_attributes(events)[1])

    def topology(self) -> Table:
        """This table, read without weights, types and node attributes."""
        return self._relaid(self.layout.topology()) if self.layout.data_columns else self

    def how(self) -> str:
        """Which column was taken for what."""
        names = declared_names(self.frame, self.dialect)
        roles = {role: names[name] for role, name in self.layout.roles.columns().items()}
        if self.dialect and self.dialect.names is None and all(map(is_unnamed, names.values())):
            columns = f"no header, --columns {as_option(self.frame.columns, roles)}"
        else:
            pairs = (role if role == name else f"{role}={name}" for role, name in roles.items())
            columns = f"columns {', '.join(pairs)}"
        parts = [f"{SEPARATOR_NAMES[self.dialect.separator]}-separated"] if self.dialect else []
        time_format = self.layout.time_format or ""
        is_counted = time_format.startswith(clocks.DAY_COUNT)
        times = [f"times as {time_format}"] * ("%" in time_format and not is_counted)
        times += ["times as seconds since the start of day 0"] * is_counted
        times += ["times as seconds since midnight"] * (time_format == clocks.CLOCK)
        return ", ".join([*parts, columns, *times])

    def with_layout(self, **changes: Any) -> Table:
        """This table with some fields of its layout changed."""
        return replace(self, layout=msgspec.structs.replace(self.layout, **changes))

    def with_time_format(self) -> Table:
        """This table with the format of its times settled, so that later rows are read alike."""
        if self.layout.time_format is not None:
            return self
        roles = self.layout.roles
        if parts := list(filter(None, map(self._date_and_clock, self._time_roles()))):
            dates = clocks.date_text(parts[0][0])
            clock = clocks.digit_pattern(pl.concat(clocks.clock_text(part[1]) for part in parts))
            if roles.clock and dates.str.contains(r"^-?[0-9]{1,5}$").all():
                return self.with_layout(time_format=f"{clocks.DAY_COUNT} {clock or ''}".strip())
            if clock:
                day = time_cells.settle_format(dates, self.rows)
                day = {time_cells.ISO: "%Y-%m-%d", time_cells.NUMBERS: "%Y%m%d"}.get(day or "", day)
                return self.with_layout(time_format=f"{day} {clock}")
        columns = [self._time_cells(role) for role in self._time_roles()]
        texts = [column for column in columns if column.dtype == pl.String]
        rows = self.rows
        if len(texts) > 1:
            rows = rows.at(pl.concat([pl.int_range(len(self.frame), eager=True)] * len(texts)))
        found = time_cells.settle_format(pl.concat(texts), rows) if texts else None
        if found == time_cells.NUMBERS and self.dialect and self.dialect.separator == ";":
            cells.refuse_grouping_points(pl.concat(texts), rows)
        return self.with_layout(time_format=found)

    def with_direction(self) -> Table:
        """This table with the direction of its contacts settled, if nothing has stated it."""
        if self.layout.directed is not None or self.layout.kind != "contacts":
            return self
        table = replace(self.with_layout(directed=True), infers_direction=True)
        if not are_undirected([table.events()]):
            return table
        return table._relaid(msgspec.structs.replace(table.layout, directed=False))

    def with_attributes_only(self, names: Collection[str]) -> Table:
        """This table with no roles for any other node attributes."""
        roles = self.layout.roles
        kept = tuple(pair for pair in roles.attributes if attribute_of(pair[0]) in names)
        return self.with_layout(roles=msgspec.structs.replace(roles, attributes=kept))

    def _relaid(self, layout: Layout) -> Table:
        """This table under a layout that gives its rows the same meanings."""
        table = replace(self, layout=layout)
        vars(table).update(meanings=self.meanings, _numbered_ends=self._numbered_ends)
        if layout.data_columns == self.layout.data_columns:
            vars(table)["_data"] = self._data
        return table

    @cached_property
    def _data(self) -> list[pl.Series]:
        """The weight, the type and the node attributes of each row. Text is held as categories."""
        columns = []
        for role, name in self.layout.data_columns.items():
            values = self._without_unset(self.frame[name]).alias(role)
            if role == WEIGHT:
                columns.append(edge_values.as_weights(values).cast(pl.Float64).alias(role))
                continue
            if role == EDGE_TYPE or self.dialect is not None:
                values = cells.as_labels(values, self.name).cast(pl.String)
                values = cells.unguarded(values) if self.layout.guarded else values
            columns.append(values.cast(pl.Categorical) if values.dtype == pl.String else values)
        return columns

    def _with_fixed_attributes(self, events: pl.DataFrame) -> tuple[Table, attributes.Found]:
        """The node attributes in some events, and this table without the roles of any that vary."""
        with naming(self.name):
            found = attributes.attributes_in(events, is_text=self.dialect is not None)
        if not found.varying:
            return self, found
        return self.with_attributes_only({pairs.columns[1] for pairs in found.fixed}), found

    def _built(self, events: pl.DataFrame, found: attributes.Found) -> History:
        with naming(self.name):
            history = self._of_kind(events)
            for pairs in (*found.fixed, *self.node_values):
                history = history.with_known_attributes(pairs)
            lifetime = self.layout.lifetime
            return history if lifetime is None else history.with_lifetime(lifetime)

    def _data_notes(self, events: pl.DataFrame, found: attributes.Found) -> list[str]:
        notes = [
            f"{quoted(name)} is no node attribute, since the node {quoted(node)} has several values"
            for name, node in found.varying.items()
        ]
        if WEIGHT in events.columns and (count := int(events[WEIGHT].is_nan().sum())):
            notes.append(f"left out {counted(count, 'weight')} that cannot be read as a number")
        return notes

    def _columns_besides(self, ignored: str | None) -> tuple[str, ...]:
        """A phrase for the columns that have no role, and the `ignored` one."""
        roles = self.layout.roles
        used = {*roles.columns().values(), *self.layout.markers} - {ignored}
        used -= {roles.increment} if self.layout.kind == "contacts" else set()
        names = declared_names(self.frame, self.dialect)
        unused = [c.name for c in self.frame if c.name not in used and c.null_count() < len(c)]
        short = [names[name].removeprefix("column_") for name in unused]
        return (f"column{'s' * (len(unused) > 1)} {listed(short)}",) if unused else ()

    @cached_property
    def _drops(self) -> dict[str, pl.Series]:
        """For each reason to leave rows out, the rows to which it applies."""
        drops = {}
        if self.layout.unset is not None:
            drops["without a source and a target"] = self.meanings["source"].is_null()
        if (threshold := self.layout.min_weight) is not None:
            frame = self.meanings
            weights = cells.checked_weights(
                self._without_unset(self.frame[str(self.layout.roles.weight)]), self.rows
            )
            weighed = frame["target"].is_not_null()
            if "event" in frame.columns:
                weighed = frame["event"].is_in([EVENT_NAMES[ADD_EDGE], EVENT_NAMES[CONTACT]])
            self.rows.refuse(weighed & weights.is_null(), "the weight is empty")
            drops[f"with a weight below {threshold:g}"] = weighed & (weights < threshold)
        return drops

    @cached_property
    def _timesets(self) -> pl.DataFrame:
        column, layout = self.frame[str(self.layout.roles.timeset)], self.layout
        is_spells = layout.kind == "spells"
        return timesets.expanded(column, layout.time_format, self.rows, as_intervals=is_spells)

    def _events(self, target: pl.Series) -> pl.Series | None:
        """The event of each row, if a column gives it."""
        roles = self.layout.roles
        if roles.event is not None:
            names = self.frame[roles.event]
            self.rows.refuse(names.is_null(), "the event is empty")
            return cells.as_events(names, target.is_not_null(), self.rows)
        if (name := roles.increment or roles.replace) is None:
            return None
        column = self.frame[name]
        self._refuse_empty("increment" if roles.increment else "replace", column)
        amounts = cells.as_amounts(column)
        self.rows.refuse(amounts.is_null(), f"{{}} in {listed([name])} is not a number", column)
        if roles.increment and self.layout.kind == "contacts":
            cause = "the increment {} removes an edge, unlike the first rows; give --kind events"
            self.rows.refuse(amounts < 0, cause, column)
            return None
        if roles.increment:
            cause = "the increment {} is not 1 or -1; give --kind contacts to leave increments out"
            self.rows.refuse(amounts.abs() != 1, cause, column)
        adds = amounts > 0 if roles.increment else amounts != 0
        return adds.replace_strict({True: "add_edge", False: "remove_edge"}).cast(EVENT_TYPE)

    def _refuse_empty(self, role: str, values: pl.Series, needed: pl.Series | bool = True) -> None:
        if values.has_nulls():
            name = getattr(self.layout.roles, role)
            column = "" if name == role else f" ({listed([name])})"
            self.rows.refuse(values.is_null() & needed, f"the {role}{column} is empty")

    @cached_property
    def _numbered_ends(self) -> dict[str, pl.Series] | None:
        """The sources and the targets as integers, if their text is just that."""
        if not self.layout.integer_ids or self.layout.bipartite:
            return None
        roles = self.layout.roles.columns()
        ends = {end: cells.plain_integers(self.frame[roles[end]]) for end in ENDS}
        found = {end: numbers for end, numbers in ends.items() if numbers is not None}
        return found if len(found) == len(ENDS) else None

    def _labels(self, role: str) -> pl.Series:
        column = self._without_unset(self.frame[getattr(self.layout.roles, role)])
        if self._numbered_ends is not None:
            return column
        labels = cells.as_labels(column, self.name)
        if self.layout.integer_ids and labels.dtype == pl.String:
            labels = cells.as_integer_ids(labels)
        if self.layout.guarded and labels.dtype == pl.String:
            labels = cells.unguarded(labels)
        if self.layout.bipartite:
            labels = ("left " if role == "source" else "right ") + labels.cast(pl.String)
        return labels

    def _without_unset(self, column: pl.Series) -> pl.Series:
        unset = self.layout.unset
        return column.replace(unset, None) if unset and column.dtype == pl.String else column

    def _time_roles(self) -> list[str]:
        return [role for role in ("time", "start", "end") if getattr(self.layout.roles, role)]

    def _time_cells(self, role: str) -> pl.Series:
        column = self.frame.get_column(getattr(self.layout.roles, role))
        if parts := self._date_and_clock(role):
            column = clocks.joined(*parts, self.layout.time_format)
        if role != "time":
            return time_cells.without_open_bounds(column, role, far_dates=self.layout.open_ends)
        return column

    def _date_and_clock(self, role: str) -> tuple[pl.Series, pl.Series] | None:
        """The two columns of a time, a start or an end, if it has two."""
        roles = self.layout.roles
        if role == "time":
            return (self.frame[str(roles.time)], self.frame[roles.clock]) if roles.clock else None
        if roles.start_date is None:
            return None
        own_date = roles.start_date if role == "start" else roles.end_date
        date, clock = (
            time_cells.without_open_bounds(self.frame[name], role)
            for name in (own_date or roles.start_date, getattr(roles, role))
        )
        self.rows.refuse(date.is_null() & clock.is_not_null(), f"the {role} has no date")
        if own_date is not None:
            self.rows.refuse(clock.is_null() & date.is_not_null(), f"the {role} has no time of day")
        return date, clock

    def _times_of(self, role: str) -> pl.Series:
        time_format = self.layout.time_format or ""
        if time_format.startswith(clocks.DAY_COUNT) and (parts := self._date_and_clock(role)):
            return clocks.since_day_zero(*parts, time_format, self.rows)
        return time_cells.as_times(self._time_cells(role), self.layout.time_format, self.rows)

    def _times(self) -> dict[str, pl.Series]:
        if self.layout.roles.timeset is not None:
            return (
                self._timesets.filter(pl.col("index").is_first_distinct()).drop("index").to_dict()
            )
        roles = self._time_roles()
        times = [self._times_of(role) for role in roles]
        if roles == ["time"]:
            self._refuse_empty("time", times[0])
        columns = dict(zip(roles, time_cells.alike(times, self.name), strict=True))
        if flag := self.layout.roles.censored or self.layout.roles.observed:
            flags = cells.as_flags(self.frame[flag], self.rows)
            columns |= censoring(columns["end"], flags if self.layout.roles.censored else ~flags)
        return columns

    def _of_kind(self, frame: pl.DataFrame) -> History:
        layout = self.layout
        directed = layout.directed is not False
        if "event" not in frame.columns:
            if layout.kind == "snapshots":
                return from_snapshots(frame, directed=layout.directed, multigraph=layout.multigraph)
            if layout.kind == "spells":
                if "time" in frame.columns:
                    frame = frame.with_columns(start="time", end="time")
                history = from_spells(
                    frame, self.node_spells, directed=directed, multigraph=layout.multigraph
                )
                return _with_censored_steps(_with_censored_steps(history, frame), self.node_spells)
            if layout.kind == "events":
                frame = frame.with_columns(event=pl.lit(EVENT_NAMES[ADD_EDGE], EVENT_TYPE))
        return History.from_frame(
            frame,
            kind=layout.kind,
            directed=directed,
            multigraph=layout.multigraph,
            strict=layout.strict,
        )

    def _notes(self, history: History, dropped: Counter[str]) -> list[str]:
        notes = [f"left out {counted(count, 'row')} {why}" for why, count in (+dropped).items()]
        if self.infers_direction and not history.directed:
            notes.append(
                "taken as undirected, since the contacts are sampled and no pair is listed both "
                "ways; --directed overrides that"
            )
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


def censoring(ends: pl.Series, is_censored: pl.Series) -> dict[str, pl.Series]:
    """The ends of spells as two columns: `end` for the removals, and `censored` for the rest."""
    is_censored = is_censored.fill_null(False)
    return pl.select(
        end=pl.when(~is_censored).then(ends), censored=pl.when(is_censored).then(ends)
    ).to_dict()


def _with_censored_steps(history: History, spells: pl.DataFrame | None) -> History:
    """The history with a step at each censored end, since the graph was observed until then."""
    if spells is None or "censored" not in spells.columns or not spells["censored"].count():
        return history
    times = np.union1d(history.times, from_series(spells["censored"].drop_nulls())[0])
    steps = np.append(np.searchsorted(history.times, times), len(history.times))
    table = history.table._replace(offsets=history.table.offsets[steps])
    content = Stored(table, times, history.labels, edge_data=history.edge_data)
    return replace(history, content=content)


def joined_events(parts: list[pl.DataFrame], name: str) -> pl.DataFrame:
    """The events of several tables with one layout, their times in the finest of their types."""
    for role in {"time", "start", "end", "censored"} & set(parts[0].columns):
        times = time_cells.alike([part[role] for part in parts], name)
        parts = [part.with_columns(column) for part, column in zip(parts, times, strict=True)]
    return pl.concat(parts, how="vertical_relaxed")
