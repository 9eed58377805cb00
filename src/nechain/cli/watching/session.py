"""One run of the watch command: what it prints, and when it saves."""

import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nechain.cli.common.output import print_json, print_notes
from nechain.cli.common.tables import as_records
from nechain.formats.options import ReadOptions
from nechain.history.history import Kind
from nechain.inference.typicality.stretches import FALSE_ALARM_RATE, Stretch, checked_rate
from nechain.inference.watching.watch import Update, Watch
from nechain.support.errors import InputError

_STOPS = (signal.SIGINT, signal.SIGTERM)


@dataclass
class Session:
    """`watch` is None until the input, or a saved state, has shown what sort of history it is."""

    options: ReadOptions
    state: Path | None
    false_alarm_rate: float | None
    overdue_seconds: float | None
    save_seconds: float
    prints_scores: bool

    def __post_init__(self) -> None:
        self.watch: Watch | None = None
        self.memo: dict[str, Any] = {}
        self._saved_at, self._is_saved, self._is_whole = time.monotonic(), True, True
        if self.false_alarm_rate is not None:
            checked_rate(self.false_alarm_rate)
        if self.state is not None and self.state.exists():
            self.watch = Watch.load(self.state)
            self.memo = self.watch.memo
            if self.false_alarm_rate not in (None, self.watch.false_alarm_rate):
                raise InputError(
                    f"{self.state}: was saved with a false-alarm rate of "
                    f"{self.watch.false_alarm_rate}; keep that, or start a new state"
                )
        elif self.state is not None and not self.state.parent.is_dir():
            raise InputError(f"{self.state}: the folder {self.state.parent} does not exist")

    def begin(self, kind: Kind, directed: bool | None, multigraph: bool) -> None:
        """Start a watch of this sort, or check that the saved one is. None is either direction."""
        if self.watch is None:
            self.watch = Watch(
                kind=kind,
                directed=directed is not False,
                multigraph=multigraph,
                false_alarm_rate=self.false_alarm_rate or FALSE_ALARM_RATE,
            )
            self.watch.memo = self.memo
        shape = self.watch.shape
        if (kind, multigraph) != (shape.kind, shape.multigraph) or directed == (not shape.directed):
            sort = f"{'' if shape.directed else 'un'}directed{' multigraph' * shape.multigraph}"
            raise InputError(
                f"{self.state}: was saved from {sort} {shape.kind}, and this input is not; "
                "give the same reading options as before"
            )

    def feed(self, rows: pl.DataFrame, memo: Mapping[str, Any], *, whole: bool) -> pl.DataFrame:
        """Score rows and print what follows. Returns the rows that came too late."""
        assert self.watch is not None
        with self._changing():
            update = self.watch.feed(rows, whole=whole)
            self.memo.update(memo)
            self._print(update)
        self.save_if_due()
        return update.late

    def peek(self) -> None:
        """Print the alerts that the open step raises already."""
        if self.watch is not None:
            with self._changing():
                self._print_alerts(self.watch.peek())

    def finish(self) -> None:
        """Print what was held back for more input."""
        if self.watch is not None:
            with self._changing():
                self._print(self.watch.finish())
            print_notes(self.watch.notes)

    def check_overdue(self, since: float, usual_limit: float | None = None) -> None:
        """Raise one alert for each wait that has gone on too long. `since` is a Unix time."""
        limit, waited = self.overdue_seconds or usual_limit, time.time() - since
        if limit is not None and waited > limit and self.memo.get("overdue_since") != since:
            self.memo["overdue_since"], self._is_saved = since, False
            seconds = {"waited_seconds": round(waited, 1), "limit_seconds": limit}
            _emit({"type": "overdue", "last_file": self.memo.get("last_file"), **seconds})

    def save_if_due(self) -> None:
        """Save, if it has been long enough."""
        if time.monotonic() - self._saved_at >= self.save_seconds:
            self._save()

    @contextmanager
    def saving_at_the_end(self) -> Iterator[None]:
        """Save however the block ends, unless it leaves a step half done or its alert unsent."""
        try:
            yield
        finally:
            if self._is_whole:
                self._save()

    def _save(self) -> None:
        if self.state is not None and self.watch is not None and not self._is_saved:
            self.watch.save(self.state)
            self._saved_at, self._is_saved = time.monotonic(), True

    @contextmanager
    def _changing(self) -> Iterator[None]:
        """Put off a first Ctrl-C until the state is whole again, so that it can be saved."""
        stops: list[int] = []

        def put_off(number: int, _: object) -> None:
            stops.append(number)
            if len(stops) > 1:
                raise KeyboardInterrupt

        usual = {stop: signal.signal(stop, put_off) for stop in _STOPS if self.state is not None}
        self._is_whole = self._is_saved = False
        try:
            yield
            self._is_whole = True
        finally:
            for stop, handler in usual.items():
                signal.signal(stop, handler)
        if stops:
            raise KeyboardInterrupt

    def _print(self, update: Update) -> None:
        if self.prints_scores:
            for record in as_records(update.scores):
                print_json({"type": "score", **record})
            sys.stdout.flush()
        self._print_alerts(update.alerts)

    def _print_alerts(self, alerts: list[Stretch]) -> None:
        for alert in alerts:
            _emit({"type": "atypical", **alert.to_dict()})


def _emit(alert: Mapping[str, object]) -> None:
    print_json(alert)
    sys.stdout.flush()
