"""One run of `nechain watch`: what it prints, and how its state survives any stop."""

import secrets
import signal
import sys
import time
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl

from nechain.cli.common.output import as_records, print_json, print_notes
from nechain.cli.watching.metrics import Metrics
from nechain.history.content import Kind
from nechain.history.shaping import Shaping
from nechain.inference.anomalies.stretches import FALSE_ALARM_RATE, Stretch
from nechain.inference.watch.forgetting import CAPACITY
from nechain.inference.watch.journal import Journal, JournalEntry
from nechain.inference.watch.shaping import as_plain_values
from nechain.inference.watch.watch import Update, Watch
from nechain.support.errors import InputError, NechainError
from nechain.support.wording import counted

_STOPS = (signal.SIGINT, signal.SIGTERM)
_METRICS_SECONDS = 5.0
_LATE_NOTE_SECONDS = 60.0


@dataclass(frozen=True, kw_only=True)
class WatchOptions:
    """The command's options. One that is None is taken from the saved state, or has its default."""

    state: Path | None
    baseline: Path | None
    metrics: Path | None
    false_alarm_rate: float | None
    lateness: str | None
    capacity: int | None
    shaping: Shaping
    overdue_seconds: float | None
    save_seconds: float
    prints_scores: bool


class Session:
    """Feeds a watch, and prints what follows.

    `watch` is None until the input, or a saved state, has shown the type of the stream.
    """

    def __init__(self, settings: WatchOptions) -> None:
        self._settings, self._metrics = settings, Metrics(settings.metrics)
        self.watch: Watch | None = None
        self.memo: dict[str, Any] = {}
        self.is_stopping = False
        self._journal: Journal | None = None
        # The state is not whole while a batch is half scored or its lines are not all printed.
        self._is_saved = self._is_whole = True
        # Whether this run made the state, and no row has been accepted yet.
        self._is_untried = False
        self._saved_at = self._metrics_at = time.monotonic()
        self._late_noted_at = self._saved_at - _LATE_NOTE_SECONDS
        self._replayed_before = 0

    @contextmanager
    def running(self) -> Iterator[None]:
        """Resume the state, and save it however the block ends.

        A first Ctrl-C or SIGTERM only sets `is_stopping`, so that what has been read is counted.
        """
        state = self._settings.state
        with ExitStack() as stack:
            if state is not None:
                if not state.parent.is_dir():
                    raise InputError(f"{state}: the folder {state.parent} does not exist")
                self._journal = journal = Journal(state)
                stack.callback(self._close_journal, journal)
                for stop in _STOPS:
                    stack.callback(signal.signal, stop, signal.signal(stop, self._ask_to_stop))
            self._resume()
            try:
                yield
            finally:
                if self._is_whole:
                    self.save()
                    self._write_metrics()
                    self._print_totals()
        if self.is_stopping:
            raise KeyboardInterrupt

    def begin(self, kind: Kind, directed: bool | None, multigraph: bool) -> None:
        """Start a watch of this sort, or check that the saved one is. None is either direction."""
        settings = self._settings
        if self.watch is None:
            self.watch = Watch(
                kind=kind,
                directed=directed is not False,
                multigraph=multigraph,
                false_alarm_rate=settings.false_alarm_rate or FALSE_ALARM_RATE,
                lateness=settings.lateness,
                shaping=settings.shaping,
                capacity=settings.capacity or CAPACITY,
            )
            self.watch.memo, self._is_saved, self._is_untried = self.memo, False, True
            self.save()
        saved = self.watch.stream_type
        if (kind, multigraph) != (saved.kind, saved.multigraph) or directed == (not saved.directed):
            sort = f"{'' if saved.directed else 'un'}directed{' multigraph' * saved.multigraph}"
            raise InputError(
                f"{settings.state or settings.baseline}: was saved from {sort} {saved.kind}, and "
                "this input is not; give the same reading options as before"
            )

    def begin_input(self) -> None:
        """Say that the rows which follow may begin with some that have been counted."""
        if self.watch is not None:
            self._take(None, {}, whole=False)

    def feed(self, rows: pl.DataFrame, memo: dict[str, Any], *, whole: bool = False) -> None:
        """Score rows, and print what follows. The `memo` is saved if and only if they are."""
        self._metrics.values["rows"] += len(rows)
        self._metrics.values["last_input_timestamp_seconds"] = time.time()
        self._take(rows, memo, whole=whole)
        self.do_what_is_due()

    def report(self, error: NechainError) -> None:
        """Say that a row or a file could not be used."""
        self._metrics.values["skipped_inputs"] += 1
        print_notes([f"skipped {error}"])

    def peek(self, quiet_seconds: float) -> None:
        """Print the alerts that the open steps, or the silence after them, raise already."""
        if self.watch is not None and (alerts := self.watch.peek(quiet_seconds)):
            with self._changing():
                self._print_alerts(alerts)
            self.save()

    def finish(self, unfinished: pl.DataFrame | None = None) -> None:
        """Print what was held back for more input."""
        if self.watch is not None:
            with self._changing():
                self._print(self.watch.finish(unfinished))

    def check_overdue(self, since: float, usual_limit: float | None = None) -> None:
        """Raise one alert for each wait that has gone on too long. `since` is a Unix time."""
        limit, waited = self._settings.overdue_seconds or usual_limit, time.time() - since
        if limit is not None and waited > limit and self.memo.get("overdue_since") != since:
            self.memo["overdue_since"], self._is_saved = since, False
            seconds = {"waited_seconds": round(waited, 1), "limit_seconds": limit}
            self._emit({"type": "overdue", "last_file": self.memo.get("last_file"), **seconds})
            self.save()

    def do_what_is_due(self) -> None:
        """Save, and write the metrics, if it has been long enough."""
        if time.monotonic() - self._saved_at >= self._settings.save_seconds:
            self.save()
        if time.monotonic() - self._metrics_at >= _METRICS_SECONDS:
            self._write_metrics()

    def save(self, **memo: Any) -> None:
        """Save the state, with some changes to its memo, and empty the journal."""
        if any(self.memo.get(name) != value for name, value in memo.items()):
            self.memo.update(memo)
            self._is_saved = False
        state, journal = self._settings.state, self._journal
        if state is not None and journal is not None and self.watch and not self._is_saved:
            self.memo["save_id"] = secrets.token_hex(8)
            self.watch.save(state)
            journal.restart(self.memo["save_id"])
            self._saved_at, self._is_saved = time.monotonic(), True

    def _ask_to_stop(self, *_: object) -> None:
        if self.is_stopping:
            raise KeyboardInterrupt
        self.is_stopping = True

    def _close_journal(self, journal: Journal) -> None:
        journal.close(is_needed=not (self._is_saved and self._is_whole))

    def _resume(self) -> None:
        settings, self._is_whole = self._settings, False
        if settings.state is not None and settings.state.exists():
            self.watch = Watch.load(settings.state)
        elif settings.baseline is not None:
            self.watch = Watch.load(settings.baseline).as_baseline()
        if self.watch is not None:
            self.memo = self.watch.memo
            self._recover()
            self._check_against(self.watch)
            self.watch.lateness = settings.lateness or self.watch.lateness
            self.watch.capacity = settings.capacity or self.watch.capacity
            self._replayed_before = int(self.watch.status["replayed_rows"])
            self._is_saved = False
            self.save()
        self._is_whole = True
        self._write_metrics()

    def _recover(self) -> None:
        """Score again what came after the last save, and print only what was not printed then."""
        entries = self._journal.entries(self.memo.get("save_id")) if self._journal else ()
        for entry, was_printed in entries:
            update = self._apply(entry.frame(), entry.memo, entry.whole)
            if not was_printed:
                self._print(update)

    def _check_against(self, watch: Watch) -> None:
        settings = self._settings
        saved = settings.state if settings.state and settings.state.exists() else settings.baseline
        if settings.false_alarm_rate not in (None, watch.false_alarm_rate):
            raise InputError(
                f"{saved}: was saved with a false-alarm rate of {watch.false_alarm_rate}; "
                "keep that, or start a new state"
            )
        if as_plain_values(settings.shaping) not in ({}, as_plain_values(watch.shaping)):
            raise InputError(
                f"{saved}: was saved with other shaping options; keep those, or start a new state"
            )

    def _take(self, rows: pl.DataFrame | None, memo: dict[str, Any], *, whole: bool) -> None:
        journal = self._journal
        with self._changing():
            if journal is not None:
                journal.append(JournalEntry.of(rows, memo, whole))
            try:
                update = self._apply(rows, memo, whole)
            except Exception:
                self._withdraw()
                raise
            self._is_untried &= rows is None
            self._print(update)
            if journal is not None:
                journal.mark_printed()

    def _withdraw(self) -> None:
        """Undo a batch that was refused. A new state goes too, as its options may be wrong."""
        if self._journal is not None and self._settings.state is not None:
            self._journal.withdraw(everything=self._is_untried)
            if self._is_untried:
                self._settings.state.unlink()

    def _apply(self, rows: pl.DataFrame | None, memo: Mapping[str, Any], whole: bool) -> Update:
        assert self.watch is not None
        self.memo.update(memo)
        if rows is None:
            return self.watch.expect_replay()
        if rows.is_empty():
            return Update([], rows, rows, [])
        return self.watch.feed(rows, whole=whole)

    @contextmanager
    def _changing(self) -> Iterator[None]:
        self._is_whole = self._is_saved = False
        yield
        self._is_whole = True

    def _print(self, update: Update) -> None:
        values, scores = self._metrics.values, update.scores
        if not scores.is_empty():
            values["steps"] += len(scores)
            values["events"] += int(scores["events"].sum())
            values["bits"] += float(scores["bits"].sum())
        if self._settings.prints_scores:
            for record in as_records(scores):
                print_json({"type": "score", **record})
            sys.stdout.flush()
        self._print_alerts([*update.alerts, *update.ended])
        self._note_late(update.late)

    def _print_alerts(self, alerts: list[Stretch]) -> None:
        for alert in alerts:
            self._emit(alert.to_dict())

    def _emit(self, alert: Mapping[str, Any]) -> None:
        self._metrics.alerts[alert["type"]] += 1
        print_json(alert)
        sys.stdout.flush()

    def _note_late(self, late: pl.DataFrame) -> None:
        """Say so at once, and then at most once a minute."""
        self._metrics.values["late_rows"] += len(late)
        if len(late) and time.monotonic() - self._late_noted_at >= _LATE_NOTE_SECONDS:
            self._late_noted_at = time.monotonic()
            row = as_records(late[:1])[0]
            place = "a row" if row["row"] is None else f"row {row['row']}"
            print_notes(
                [f"{place}: its time, {row['time']}, is late or wild; {self._late_total()}"]
            )

    def _late_total(self) -> str:
        rows = counted(int(self._metrics.values["late_rows"]), "late row")
        if self.watch is not None and self.watch.stream_type.kind == "snapshots":
            return f"left out {rows} of snapshots that had been judged"
        return f"counted {rows} at the present"

    def _write_metrics(self) -> None:
        status = {} if self.watch is None else self.watch.status
        if status:
            status["replayed_rows"] = max(status["replayed_rows"] - self._replayed_before, 0)
        self._metrics.write(status)
        self._metrics_at = time.monotonic()

    def _print_totals(self) -> None:
        values = self._metrics.values
        replayed = f"left out {counted(int(values['replayed_rows']), 'row')} counted before"
        totals = [replayed] * bool(values["replayed_rows"])
        totals += [f"{self._late_total()} in all"] * bool(values["late_rows"])
        print_notes([*totals, *(self.watch.notes if self.watch else ())])
