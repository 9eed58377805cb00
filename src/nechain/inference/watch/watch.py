"""`Watch`: online anomaly detection on a temporal network that arrives as a stream."""

import os
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
import polars as pl

from nechain.history.building import frames
from nechain.history.events import CONTACT, EVENT_NAMES, TICK_NAME, EventTable
from nechain.history.history import Kind
from nechain.inference.anomalies.monitor import WARM_UP, Monitor, RecentSteps
from nechain.inference.anomalies.stretches import FALSE_ALARM_RATE, Stretch, checked_rate
from nechain.inference.watch import state_file
from nechain.inference.watch.scoring import LiveScorer, StreamType
from nechain.inference.watch.state_file import Parts, nested, within
from nechain.inference.watch.step_buffer import StepBuffer
from nechain.models.adaptive.model import Adaptive
from nechain.models.adaptive.version_1 import decode_adaptive
from nechain.support.errors import InputError, ModelError
from nechain.support.wording import counted

# Whether contacts are messages or samples takes this many steps to tell.
_OPENING_CONTACTS = 256
_MOST_ANNOUNCED = 1000


class Update(NamedTuple):
    """The result of feeding rows to a watch."""

    alerts: list[Stretch]
    # A row for each step that is now over, as in `Score.steps`.
    scores: pl.DataFrame
    # The rows that were left out because their step was already over.
    late: pl.DataFrame


class _Settings(msgspec.Struct, forbid_unknown_fields=True):
    kind: Kind
    directed: bool
    multigraph: bool
    model: Adaptive
    false_alarm_rate: float
    announced: list[str]
    memo: dict[str, Any]


class Watch:
    """Scores a history as it arrives, and raises an alert as soon as a stretch is atypical.

    `false_alarm_rate` is the probability of ever raising one on a stream with nothing wrong.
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
    ) -> None:
        if kind not in ("contacts", "events", "snapshots"):
            raise InputError(f"a watch takes contacts, events or snapshots, not {kind}")
        if not isinstance(model, Adaptive | None):
            raise ModelError("a watch takes only the adaptive model")
        self.stream_type = StreamType(kind, directed, multigraph)
        self.false_alarm_rate = checked_rate(false_alarm_rate)
        self.memo: dict[str, Any] = {}
        self._buffer, self._monitor = StepBuffer(), Monitor(false_alarm_rate)
        self._scorer = LiveScorer(self.stream_type, model or Adaptive())
        # What `peek` and `finish` have reported ahead of time, and so must not come again.
        self._announced: list[str] = []
        self._shown = pl.DataFrame()

    @property
    def model(self) -> Adaptive:
        """The model, with the settings that the first steps gave. A batch run scores alike."""
        model: Adaptive = self._scorer.model
        return model

    @property
    def end(self) -> Any:
        """The time of the last step that was scored, or None."""
        times = self._monitor.recent.times
        return times[-1] if len(times) else None

    @property
    def notes(self) -> tuple[str, ...]:
        """Messages about contradictory rows and rounded times, since it was made or loaded."""
        return self._scorer.notes

    def feed(self, frame: pl.DataFrame, *, whole: bool = False) -> Update:
        """Take rows of time, event, source and target; without `event`, contacts or snapshots.

        A step is scored once later rows show that it is over, or at once if the rows are `whole`.
        """
        late = self._buffer.add(self._checked(frame))
        if whole:
            self._buffer.close()
        return self._unreported(self._advance(may_wait=True))._replace(late=late)

    def peek(self) -> list[Stretch]:
        """The alerts that the step still open raises already. More rows could not undo them."""
        if self.stream_type.kind == "snapshots" or not self._scorer.has_started:
            return []
        alerts = self._unreported(self._provisional(), is_final=False).alerts
        return self._announce([alert for alert in alerts if alert.direction == "high"])

    def finish(self) -> Update:
        """Score all that is held back. The watch can still go on, and repeats none of this."""
        provisional = self._provisional()
        update = self._unreported(provisional, is_final=False)
        self._shown = provisional.scores
        self._announce(update.alerts)
        return update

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
        kind, names = self.stream_type.kind, ["time", "source", "target"]
        for name in names:
            frames.column(frame, name, name == "time")
        if "event" in frame.columns or kind != "snapshots":
            usual = pl.lit("contact" if kind == "contacts" else "add_edge")
            event = pl.col("event") if "event" in frame.columns else usual
            frame = frame.with_columns(event=event.cast(pl.String))
            frames.parse(frame, lambda labels: np.zeros(len(labels), np.int32))
            allowed = [EVENT_NAMES[CONTACT], TICK_NAME]
            if kind == "contacts" and not frame["event"].is_in(allowed).all():
                raise InputError('a watch of contacts takes no other event; give it kind="events"')
            names.append("event")
        # A row's number in its file, if given, goes with it.
        row = pl.col("row").cast(pl.Int64) if "row" in frame.columns else pl.lit(None, pl.Int64)
        return frame.select("time", pl.col(names[1:]).cast(pl.String), row=row)

    def _advance(self, *, may_wait: bool) -> Update:
        opening = None
        if not self._scorer.has_started:
            opening = self._buffer.take(self._opening_steps())
            if opening is None and may_wait:
                return Update([], pl.DataFrame(), pl.DataFrame())
        alerts, scores = [], []
        for rows in (opening, self._buffer.take()):
            if rows is not None:
                scored = self._scorer.score(rows)
                alerts += self._monitor.feed(scored.history, scored.surprise)
                scores.append(scored.steps())
        return Update(alerts, pl.concat(scores) if scores else pl.DataFrame(), pl.DataFrame())

    def _opening_steps(self) -> int:
        model = self.model
        if None not in (model.stream, model.grid, model.interval, model.day):
            return 1
        return _OPENING_CONTACTS if self.stream_type.kind == "contacts" else WARM_UP

    def _provisional(self) -> Update:
        """What would follow if the stream ended here. It is computed on a copy."""
        if not self._buffer.holds_rows:
            return Update([], pl.DataFrame(), pl.DataFrame())
        copy = self._restored(self._settings(), self._parts())
        copy._buffer.close()
        return copy._advance(may_wait=False)

    def _unreported(self, update: Update, *, is_final: bool = True) -> Update:
        alerts = [alert for alert in update.alerts if _key(alert) not in self._announced]
        scores = update.scores
        if scores.schema == self._shown.schema and not scores.is_empty():
            scores = scores.join(self._shown, scores.columns, "anti", maintain_order="left")
            if is_final:
                self._shown = self._shown.filter(pl.col("time") > update.scores["time"][-1:])
        return update._replace(alerts=alerts, scores=scores)

    def _announce(self, alerts: list[Stretch]) -> list[Stretch]:
        self._announced = [*self._announced, *map(_key, alerts)][-_MOST_ANNOUNCED:]
        return alerts

    def _settings(self) -> _Settings:
        return _Settings(
            *self.stream_type, self.model, self.false_alarm_rate, self._announced, self.memo
        )

    def _parts(self) -> Parts:
        return {
            **({} if self._shown.is_empty() else {"shown": self._shown}),
            **nested("waiting", self._buffer.parts()),
            **nested("scorer", self._scorer.parts()),
            **nested("recent", self._monitor.recent.parts()),
            **nested("rows", self._monitor.table._asdict()),
        }

    @classmethod
    def _restored(cls, settings: _Settings, parts: Parts) -> Self:
        watch = cls(
            kind=settings.kind,
            directed=settings.directed,
            multigraph=settings.multigraph,
            model=settings.model,
            false_alarm_rate=settings.false_alarm_rate,
        )
        watch._announced, watch.memo = settings.announced, settings.memo
        watch._shown = parts.get("shown", pl.DataFrame())
        watch._buffer.restore(within("waiting", parts))
        watch._scorer.restore(within("scorer", parts))
        watch._monitor.recent = RecentSteps.of(within("recent", parts))
        watch._monitor.table = EventTable(**within("rows", parts))
        return watch

    def __repr__(self) -> str:
        steps = counted(int(self._monitor.recent.counts[0]), "step")
        return f"Watch({self.stream_type.kind}, {steps} judged)"


def _key(alert: Stretch) -> str:
    return f"{alert['start']} {alert.direction}"
