"""`Watch`: online anomaly detection on a temporal network that arrives as a stream."""

import datetime as dt
import os
from collections.abc import Iterator
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from nechain.formats.steps import EventRows, StepBuffer, concatenated
from nechain.history.building import frames
from nechain.history.content import Kind
from nechain.history.shaping import Shaping
from nechain.history.times import (
    DurationLike,
    format_duration,
    from_series,
    is_calendar,
    unit_seconds,
)
from nechain.inference.anomalies.monitor import Monitor
from nechain.inference.anomalies.sequential import WARM_UP
from nechain.inference.anomalies.stretches import FALSE_ALARM_RATE, Stretch, checked_rate
from nechain.inference.watch import state_file
from nechain.inference.watch.forgetting import CAPACITY, BoundedScorer
from nechain.inference.watch.reordering import ReorderBuffer, lateness_in
from nechain.inference.watch.replays import ReplayFilter
from nechain.inference.watch.scoring import LiveScorer, StreamType
from nechain.inference.watch.shaping import LiveShaping, as_plain_values, from_plain_values
from nechain.models.adaptive.model import Adaptive
from nechain.models.adaptive.version_1 import decode_adaptive
from nechain.support.errors import InputError, ModelError
from nechain.support.named_parts import Parts, nested, within
from nechain.support.wording import counted

# Whether contacts are messages or samples takes this many steps to tell.
_OPENING_CONTACTS = 256
_MOST_ANNOUNCED = 1000
_NO_ROWS = pl.DataFrame()


class Update(NamedTuple):
    """The result of feeding rows to a watch."""

    alerts: list[Stretch]
    # A row for each step that is now over, as in `Score.steps`.
    scores: pl.DataFrame
    # The rows that were counted at the present, since their own time was over or was wild.
    # Late rows of snapshots are left out instead.
    late: pl.DataFrame
    # The earlier alerts that are now over.
    ended: list[Stretch]


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    kind: Kind
    directed: bool
    multigraph: bool
    model: Adaptive
    false_alarm_rate: float
    announced: list[str]
    memo: dict[str, Any]
    # Version 1 has none of these.
    lateness: str | None = None
    shaping: dict[str, Any] = {}
    capacity: int = CAPACITY


class Watch:
    """Scores a history as it arrives, and raises an alert as soon as a stretch is atypical.

    Args:
        false_alarm_rate: The probability of ever raising one on a stream with nothing wrong.
        lateness: How long to wait for rows that are out of order. By default it is learnt.
        shaping: What to keep of the stream, and in what form.
        capacity: How many nodes and pairs the model may know before it forgets all but the latest.

    `memo` is for the caller's own plain values, which are saved with the rest.
    """

    def __init__(
        self,
        *,
        kind: Kind = "contacts",
        directed: bool = True,
        multigraph: bool = False,
        model: Adaptive | None = None,
        false_alarm_rate: float = FALSE_ALARM_RATE,
        lateness: DurationLike | None = None,
        shaping: Shaping | None = None,
        capacity: int = CAPACITY,
    ) -> None:
        if kind not in ("contacts", "events", "snapshots"):
            raise InputError(f"a watch takes contacts, events or snapshots, not {kind}")
        if not isinstance(model, Adaptive | None):
            raise ModelError("a watch takes only the adaptive model")
        self.stream_type = StreamType(kind, directed, multigraph)
        self.false_alarm_rate = checked_rate(false_alarm_rate)
        self.memo: dict[str, Any] = {}
        self._bounded = BoundedScorer(LiveScorer(self.stream_type, model or Adaptive()), capacity)
        self._scorer = self._bounded.scorer
        self._monitor = Monitor(false_alarm_rate, directed=directed)
        self._start_input(shaping or Shaping())
        self.lateness, self.capacity = lateness, capacity

    def _start_input(self, shaping: Shaping) -> None:
        """Make the stages that a row passes before it is scored."""
        opening = WARM_UP if self._scorer.has_started else max(self._opening_steps(), WARM_UP)
        self._replays = ReplayFilter()
        self._buffer = ReorderBuffer(None, opening, keeps_late=self.stream_type.kind != "snapshots")
        self._shaping = LiveShaping(shaping, self.stream_type)
        self._steps = StepBuffer[EventRows]()
        # What `peek` and `finish` have reported ahead of time, and so must not come again.
        self._announced: list[str] = []
        self._shown = _NO_ROWS

    @property
    def model(self) -> Adaptive:
        """The model, with the settings that the first steps gave. A batch run scores alike."""
        model: Adaptive = self._scorer.model
        return model

    @property
    def shaping(self) -> Shaping:
        """What is kept of the stream, and in what form."""
        return self._shaping.shaping

    @property
    def lateness(self) -> DurationLike | None:
        """The lateness that was given, or None if it is learnt. It may be changed."""
        return self._buffer.given_lateness

    @lateness.setter
    def lateness(self, lateness: DurationLike | None) -> None:
        if lateness is not None:
            lateness_in(lateness, np.zeros(0))
        self._buffer.given_lateness = lateness

    @property
    def capacity(self) -> int:
        """How many nodes and pairs the model may know. It may be changed."""
        return self._bounded.capacity

    @capacity.setter
    def capacity(self, capacity: int) -> None:
        if capacity < 1:
            raise InputError(f"the capacity must be positive, not {capacity}")
        self._bounded.capacity = capacity

    @property
    def end(self) -> Any:
        """The time of the last step that was scored, or None."""
        return self._scorer.end

    @property
    def status(self) -> dict[str, float]:
        """Figures for monitoring the watch itself."""
        return {
            "held_rows": len(self._buffer) + len(self._steps),
            "replayed_rows": self._replays.skipped,
            "lateness_seconds": self._buffer.lateness_seconds,
            "open_alerts": self._monitor.open_alerts,
            "model_size": self._scorer.size,
        }

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about contradictions, rounding and forgetting, since it was made or loaded."""
        renewals = self._bounded.renewals
        forgot = f"forgot all but the latest nodes and pairs {counted(renewals, 'time')}"
        return (*self._scorer.notes, *[forgot] * bool(renewals))

    def feed(self, frame: pl.DataFrame, *, whole: bool = False) -> Update:
        """Take rows of time, event, source and target; without `event`, contacts or snapshots.

        A step is scored once later rows show that it is over, or at once if the rows are `whole`.
        """
        return self._unreported(self._take(self._checked(frame), closing=whole))

    def expect_replay(self) -> Update:
        """Say that another input begins, whose first rows may have been fed before.

        Those are then left out. The result is for rows of the last input that were still in doubt.
        """
        update = self._unreported(self._take(_NO_ROWS, ends_input=True))
        self._replays.expect()
        return update

    def peek(self, quiet_seconds: float = 0) -> list[Stretch]:
        """The alerts that the steps still open raise already. More rows could not undo them.

        With calendar times, the silence is judged too, if no row has come for `quiet_seconds`.
        """
        if self.stream_type.kind == "snapshots" or not self._scorer.has_started:
            return []
        copy = self._copy()
        alerts = [alert for alert in copy._take_all(_NO_ROWS).alerts if alert.direction == "high"]
        alerts += copy._wait(quiet_seconds - self._buffer.lateness_seconds)
        return self._announce(self._unannounced(alerts))

    def finish(self, unfinished: pl.DataFrame | None = None) -> Update:
        """Score all that is held back. The watch can still go on, and repeats none of this.

        `unfinished` rows, such as a last line that may be cut short, are scored but not kept.
        """
        rows = _NO_ROWS if unfinished is None else self._checked(unfinished)
        provisional = self._copy()._take_all(rows)
        update = self._unreported(provisional, is_final=False)
        self._shown = provisional.scores
        self._announce([*update.alerts, *update.ended])
        return update

    def as_baseline(self) -> Self:
        """A watch for other data, of any time, which judges it by what this one has learnt so far.

        Its idea of what is usual stays frozen.
        """
        copy = self._copy()
        copy._take_all(_NO_ROWS)
        if not copy._scorer.has_started:
            raise InputError("a watch that has seen no step cannot be a baseline")
        copy._start_input(self.shaping)
        copy.memo, copy.lateness = {}, self.lateness
        copy._monitor.freeze()
        return copy

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the state, whole or not at all."""
        state_file.write_state(path, self._settings(), self._parts())

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Self:
        """A watch that goes on exactly as the saved one would have."""
        settings, parts = state_file.read_state(path)
        try:
            # A setting that the file omits has the format's default, which may not be today's.
            model = decode_adaptive(settings["model"])
            return cls._restored(msgspec.convert(settings | {"model": model}, _Settings), parts)
        except LookupError, TypeError, ValueError, msgspec.ValidationError:
            raise state_file.damaged(path) from None

    def _checked(self, frame: pl.DataFrame) -> pl.DataFrame:
        """The rows in one schema. Bad ones are refused before they change anything."""
        kind, events = self.stream_type.kind, []
        for name in ("time", "source", "target"):
            frames.column(frame, name, name == "time")
        from_series(frame["time"])
        if "event" in frame.columns:
            frames.parse(frame, lambda labels: np.zeros(len(labels), np.int32))
            events = [frame["event"].cast(pl.String).cast(frames.EVENT_TYPE)]
            if kind == "contacts" and not events[0].is_in(["contact", "tick"]).all():
                raise InputError(
                    'a watch of contacts takes no other event; give kind="events" (--kind events)'
                )
        elif kind != "snapshots":
            for name in ("source", "target"):
                frames.column(frame, name)
            usual = "contact" if kind == "contacts" else "add_edge"
            events = [pl.repeat(usual, len(frame), dtype=frames.EVENT_TYPE, eager=True)]
        if not frame.is_empty():
            self._buffer.check(frame)
        # A row's number in its file, if given, goes with it.
        row = pl.col("row").cast(pl.Int64) if "row" in frame.columns else pl.lit(None, pl.Int64)
        ends = pl.col("source", "target").cast(pl.String)
        return frame.select("time", ends, *(event.alias("event") for event in events), row=row)

    def _take(
        self,
        rows: pl.DataFrame,
        *,
        closing: bool = False,
        ends_input: bool = False,
        ends_stream: bool = False,
    ) -> Update:
        """Pass rows through every stage."""
        rows = self._replays.new_rows(rows, self._buffer.last_over, is_last=ends_input)
        if closing and not ends_stream and not rows.is_empty() and not rows["time"].is_sorted():
            rows = rows.sort("time", maintain_order=True)
        runs, late = self._buffer.add(rows, closing=closing)
        late = rows.clear() if late.is_empty() else late
        alerts, scores, ended = [], [_NO_ROWS], []
        for number, run in enumerate(runs, 1):
            if not (shaped := self._shaping.apply(run)).is_empty():
                self._steps.add(EventRows(shaped))
            for steps in self._whole_steps(is_last=ends_stream or number < len(runs)):
                if self._scorer.goes_back_with(steps):
                    self._monitor.rewind()
                for scored in self._bounded.score(steps):
                    judged = self._monitor.feed(
                        scored.history, scored.surprise, is_sampled=self.model.stream == "samples"
                    )
                    alerts += judged.alerts
                    ended += judged.ended
                    scores.append(judged.tables.steps())
        late = late.cast({"event": pl.String}) if "event" in late.columns else late
        return Update(alerts, concatenated(*scores), late, ended)

    def _take_all(self, rows: pl.DataFrame) -> Update:
        """What follows if the stream ends with these rows. Only a copy may be asked."""
        return self._take(rows, closing=True, ends_input=True, ends_stream=True)

    def _whole_steps(self, *, is_last: bool) -> Iterator[pl.DataFrame]:
        """The steps to score. The opening ones come by themselves, since they settle the model."""
        is_whole = is_last or self.shaping.every is None
        if not self._scorer.has_started:
            if opening := self._steps.take(self._opening_steps(), is_last_whole=is_whole):
                yield opening.meanings
            elif not is_last:
                return
        if rows := self._steps.take(is_last_whole=is_whole):
            yield rows.meanings

    def _opening_steps(self) -> int:
        model = self.model
        if None not in (model.stream, model.grid, model.interval, model.day):
            return 1
        return _OPENING_CONTACTS if self.stream_type.kind == "contacts" else WARM_UP

    def _wait(self, seconds: float) -> list[Stretch]:
        """The alert, if any, for a silence of so long after the last step."""
        times = np.array([self.end])
        if not is_calendar(times) or (units := int(seconds / unit_seconds(times))) <= 0:
            return []
        return self._monitor.wait((times + np.array(units, (times - times).dtype))[0])

    def _copy(self) -> Self:
        return self._restored(self._settings(), self._parts())

    def _unreported(self, update: Update, *, is_final: bool = True) -> Update:
        scores = update.scores
        if len(self._shown) and self._shown.schema["time"] == scores.schema.get("time"):
            # Rounded, since a restored model may add in another order.
            keys = [pl.col("time"), pl.col("events"), pl.col("bits").round(9)]
            scores = scores.join(self._shown, keys, "anti", maintain_order="left")
            if is_final:
                self._shown = self._shown.filter(pl.col("time") > update.scores["time"][-1:])
        alerts, ended = self._unannounced(update.alerts), self._unannounced(update.ended)
        return Update(alerts, scores, update.late, ended)

    def _unannounced(self, alerts: list[Stretch]) -> list[Stretch]:
        known = set(self._announced)
        return [alert for alert in alerts if known.isdisjoint([_key(alert), _version_1_key(alert)])]

    def _announce(self, alerts: list[Stretch]) -> list[Stretch]:
        self._announced = [*self._announced, *map(_key, alerts)][-_MOST_ANNOUNCED:]
        return alerts

    def _settings(self) -> _Settings:
        return _Settings(
            *self.stream_type,
            self.model,
            self.false_alarm_rate,
            self._announced,
            self.memo,
            None if self.lateness is None else _as_text(self.lateness),
            as_plain_values(self.shaping),
            self.capacity,
        )

    def _parts(self) -> Parts:
        return {
            **nested("replays", self._replays.parts()),
            **nested("reordering", self._buffer.parts()),
            **nested("shaping", self._shaping.parts()),
            **({"unscored": self._steps.held.meanings} if len(self._steps) else {}),
            **({} if self._shown.is_empty() else {"shown": self._shown}),
            **self._bounded.parts(),
            **self._monitor.state(),
        }

    @classmethod
    def _restored(cls, settings: _Settings, parts: Parts) -> Self:
        watch = cls(
            kind=settings.kind,
            directed=settings.directed,
            multigraph=settings.multigraph,
            model=settings.model,
            false_alarm_rate=settings.false_alarm_rate,
            lateness=settings.lateness,
            shaping=from_plain_values(settings.shaping),
            capacity=settings.capacity,
        )
        watch._announced, watch.memo = settings.announced, settings.memo
        watch._shown = parts.get("shown", _NO_ROWS)
        watch._bounded.restore(parts)
        watch._monitor.restore(parts)
        if reordering := within("reordering", parts):
            watch._replays.restore(within("replays", parts))
            watch._buffer.restore(reordering)
            watch._shaping.restore(within("shaping", parts))
            if "unscored" in parts:
                watch._steps.add(EventRows(parts["unscored"]))
        else:
            watch._resume_version_1(parts.get("waiting/held", _NO_ROWS))
        return watch

    def _resume_version_1(self, waiting: pl.DataFrame) -> None:
        """Such a state has only the rows that were waiting. Its clock may have been misled."""
        waiting = waiting if waiting.is_empty() else self._checked(waiting)
        self._replays.start_after(self._scorer.last_step, waiting)
        self._buffer.start_after(self._scorer.last_step, waiting)

    def __repr__(self) -> str:
        steps = counted(self._monitor.steps_judged, "step")
        return f"Watch({self.stream_type.kind}, {steps} judged)"


def _as_text(duration: DurationLike) -> str:
    if isinstance(duration, dt.timedelta):
        duration = np.timedelta64(duration)
    return str(format_duration(duration) if isinstance(duration, np.timedelta64) else duration)


def _key(alert: Stretch) -> str:
    return f"{alert.type} {alert.id}"


def _version_1_key(alert: Stretch) -> str:
    return f"{alert['start']} {alert.direction}" if alert.type == "atypical" else ""
