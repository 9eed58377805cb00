"""The watch's own figures, in Prometheus's text format."""

from collections import Counter
from collections.abc import Iterator, Mapping
from pathlib import Path

lazy import prometheus_client as prometheus
lazy from prometheus_client import core

from nechain.support.atomic import atomic_write
from nechain.support.errors import InputError

_PREFIX = "nechain_watch_"
_COUNTERS = {
    "rows": "Rows read, replays included.",
    "late_rows": "Rows that could not be counted at their own time.",
    "replayed_rows": "Rows left out because they had been counted already.",
    "skipped_inputs": "Rows and snapshots that could not be used.",
    "steps": "Steps scored.",
    "events": "Events scored.",
    "bits": "The surprise of those events, in bits.",
}
_GAUGES = {
    "held_rows": "Rows that wait for their step to be over.",
    "lateness_seconds": "How long rows are held back.",
    "model_size": "The nodes and pairs that the model knows.",
    "open_alerts": "Alerts that have not ended.",
    "last_input_timestamp_seconds": "When input last came, as a Unix time.",
}
_ALERT_TYPES = ("atypical", "new", "overdue")


class Metrics:
    """Counts since the command started, and the latest gauges. It is a Prometheus collector."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        self.values: dict[str, float] = dict.fromkeys([*_COUNTERS, *_GAUGES], 0)
        self.alerts = Counter[str]()
        if path is not None and path.is_file():
            with path.open("rb") as file:
                if not f"# HELP {_PREFIX}".encode().startswith(file.read(len(_PREFIX))):
                    raise InputError(f"{path}: holds something other than a watch's metrics")

    def write(self, status: Mapping[str, float]) -> None:
        """Replace the file, so that a scraper never sees half of it."""
        self.values |= status
        if self._path is not None:
            with atomic_write(self._path) as stream:
                stream.write(prometheus.generate_latest(self))

    def collect(self) -> Iterator[core.Metric]:
        """Every metric."""
        for name, meaning in _COUNTERS.items():
            yield core.CounterMetricFamily(_PREFIX + name, meaning, self.values[name])
        alerts = core.CounterMetricFamily(f"{_PREFIX}alerts", "Alerts raised.", labels=["type"])
        for kind in _ALERT_TYPES:
            alerts.add_metric([kind], self.alerts[kind])
        yield alerts
        for name, meaning in _GAUGES.items():
            yield core.GaugeMetricFamily(_PREFIX + name, meaning, self.values[name])
