"""Time series plots: size, churn, surprise and forecasts."""

from typing import Any, Literal, NamedTuple

import matplotlib.dates
import numpy as np
import polars as pl
from matplotlib.axes import Axes
from numpy.typing import NDArray

from nechain.history.graphs import edge_spans
from nechain.history.history import History
from nechain.history.properties.tracking import Property
from nechain.history.times import FOREVER, is_dated
from nechain.inference.forecasting.forecast import Forecast
from nechain.report.calendar import Calendar
from nechain.report.findings import Findings
from nechain.report.missing import present
from nechain.report.plots import style
from nechain.report.plots.time_bins import Windows
from nechain.support.errors import InputError

_MOST_POINTS, _MOST_MARKERS, _LONGEST_LINE = 1600, 30, 24
_STRETCHES_NUMBERED, _MOST_STRETCHES_SHADED = 10, 200
_INCHES_BETWEEN_NUMBERS, _WINDOWS_PER_INCH = 0.16, 56
# A peak this many times the usual churn would flatten the rest on a linear scale.
_PEAK_FOR_LOG_SCALE = 30
# As a multiple of the forecast's length.
_PAST_SHOWN = 3


class _Layer(NamedTuple):
    label: str
    colour: str
    counts: NDArray[Any]


def plot_track(history: History, what: Property = "nodes", *, ax: Axes | None = None) -> Axes:
    """A property of the graph over time: any that `History.track` takes."""
    ax = style.axes(ax)
    _draw_step_line(ax, *_series(history, what))
    ax.set_ylim(bottom=min(0, ax.dataLim.y0))
    ax.set_ylim(top=1.08 * ax.dataLim.y1 if ax.dataLim.y1 > 0 else 1)
    _finish(
        ax, history, _windows(ax, history), getattr(what, "__name__", str(what)).replace("_", " ")
    )
    return ax


def plot_churn(
    history: History, what: Literal["edges", "nodes"] = "edges", *, ax: Axes | None = None
) -> Axes:
    """How many edges or nodes came (upward) and went (downward) in each window of time.

    Of contacts alone: how many there were, or how many nodes took part, and how many were new.
    """
    if what not in ("edges", "nodes"):
        raise InputError(f"churn is of 'edges' or 'nodes', not {what!r}")
    ax = style.axes(ax)
    windows = _windows(ax, history)
    is_contacts = history.events > 0 and history.table.only_contacts()
    if is_contacts:
        noun, layers = _contact_layers(history, windows, what)
    else:
        net, noun = history.net(), what
        spans = edge_spans(net) if what == "edges" else net.lifespans.nodes
        layers = [
            _Layer("came", style.BLUE, windows.counts(spans.start)),
            _Layer("went", style.VERMILION, -windows.counts(spans.end)),
        ]
    for layer in layers:
        _area(ax, windows, layer.counts, color=layer.colour, label=layer.label)
    sizes = np.abs(np.concatenate([layer.counts for layer in layers]))
    if not sizes.any():
        ax.set_ylim(0, 1)
    style.legend(ax)
    _finish(ax, history, windows, f"{noun} per {windows.name}")
    if (
        not is_contacts
        and sizes.any()
        and sizes.max() > _PEAK_FOR_LOG_SCALE * np.median(sizes[sizes > 0])
    ):
        style.compress_scale(ax, sizes.max())
    return ax


def plot_surprise(
    analysis: Findings, per: Literal["window", "event"] = "window", *, ax: Axes | None = None
) -> Axes:
    """The adaptive model's bits over time, with the atypical stretches marked by their rank."""
    if per not in ("window", "event"):
        raise InputError(f"surprise is per 'window' or per 'event', not {per!r}")
    tables = present(analysis.surprise)
    ax, surprise = style.axes(ax), tables.surprise
    windows = _windows(ax, analysis.history)
    bits = windows.sums(surprise.when + surprise.who + surprise.whom)
    if per == "window":
        _area(ax, windows, bits, color=style.SKY, label="spent")
        expected = windows.sums(surprise.expected)
        line: dict[str, Any] = {
            "color": style.INK,
            "linewidth": 0.6,
            "marker": "",
            "label": "expected",
        }
        _draw_step_line(ax, windows.bounds, np.append(expected, expected[-1]), **line)
    else:
        events = windows.sums(np.diff(tables.history.table.offsets))
        middles = (windows.bounds[:-1] + np.diff(windows.bounds) / 2)[events > 0]
        each = bits[events > 0] / events[events > 0]
        ax.plot(middles, each, ".", color=style.BLUE, markersize=4, label=f"each {windows.name}")
        naive: dict[str, Any] = {
            "color": style.INK,
            "linestyle": "--",
            "linewidth": 0.8,
            "label": "naive code",
        }
        ax.axhline(analysis.naive.total, **naive)
    ax.set_ylim(0, 1.2 * max(ax.dataLim.y1, 1))
    _finish(ax, analysis.history, windows, f"bits per {windows.name if per == 'window' else per}")
    mark_stretches(ax, analysis, numbered=per == "window")
    style.legend(ax)
    return ax


def plot_forecast(
    history: History, forecast: Forecast, what: str = "edges", *, ax: Axes | None = None
) -> Axes:
    """The last part of a history, and the median and the interval of a forecast from its end."""
    ahead = forecast[what]
    ax, calendar = style.axes(ax), Calendar.of(history)
    (past, values), future = _series(history, what), calendar.positions(forecast.times)
    opening = max(past[-1] - _PAST_SHOWN * (future[-1] - future[0]), past[0])
    first = int(np.searchsorted(past, opening, side="right")) - 1
    _draw_step_line(ax, past[first:].clip(opening), values[first:], label="data")
    ax.plot(future, ahead["median"], "--", color=style.VERMILION, linewidth=1.1, label="median")
    band: dict[str, Any] = style.BAND | {"label": f"{forecast.level:.0%} range"}
    ax.fill_between(future, ahead["lower"], ahead["upper"], **band)
    ax.margins(x=0.01)
    if ax.dataLim.height == 0:
        ax.set_ylim(ax.dataLim.y0 - 1, ax.dataLim.y0 + 1)
    style.tidy(ax, what.replace("_", " "))
    style.time_axis(ax, calendar)
    style.legend(ax)
    return ax


def mark_stretches(ax: Axes, analysis: Findings, *, numbered: bool = False) -> None:
    """Shade the atypical stretches on a time axis. An edge line keeps the briefest visible."""
    stretches, places = analysis.atypical[:_MOST_STRETCHES_SHADED], analysis.calendar.positions
    if not stretches:
        return
    ends = np.array([_on_axis(places([each.start, each.end])) for each in stretches])
    shade: dict[str, Any] = {"color": style.ORANGE, "alpha": 0.3, "linewidth": 2, "zorder": 0.6}
    across = ax.get_xaxis_transform()
    bars = [(start, end - start) for start, end in ends]
    ax.broken_barh(bars, (0, 1), transform=across, label="atypical", **shade)
    if not numbered:
        return
    room = _INCHES_BETWEEN_NUMBERS * ax.figure.dpi / ax.bbox.width * np.ptp(ax.get_xlim())
    taken: list[float] = []
    for rank, middle in enumerate(ends[:_STRETCHES_NUMBERED].mean(axis=1), 1):
        if all(abs(middle - other) > room for other in taken):
            taken.append(middle)
            ax.text(middle, 0.98, str(rank), transform=across, ha="center", va="top", weight="bold")


def _draw_step_line(ax: Axes, places: NDArray[Any], values: NDArray[Any], **options: Any) -> None:
    """Draw a step function. A long series is downsampled to its local extremes."""
    if len(values) > _MOST_POINTS:
        kept = _extremes(places, values)
        places, values = places[kept], values[kept]
    marker = "." if len(values) <= _MOST_MARKERS else ""
    look: dict[str, Any] = {
        "color": style.BLUE,
        "linewidth": 1.1,
        "marker": marker,
        "drawstyle": "steps-post",
    }
    ax.plot(places, values, **(look | options))


def _series(history: History, what: Property) -> tuple[NDArray[Any], NDArray[Any]]:
    calendar = Calendar.of(history)
    if history.contact_lifetime != FOREVER:
        history = history.as_changes()  # Contacts also expire between the steps.
    return calendar.positions(history.times), history.track(what)


def _windows(ax: Axes, history: History) -> Windows:
    return Windows.of(history, round(_WINDOWS_PER_INCH * ax.bbox.width / ax.figure.dpi) + 1)


def _extremes(places: NDArray[Any], values: NDArray[Any]) -> list[int]:
    """In each of many equal spans of time: the least value, the greatest and the last."""
    elapsed = (places - places[0]) / (places[-1] - places[0])
    starts = np.unique(np.searchsorted(elapsed, np.linspace(0, 1, _MOST_POINTS // 3, False)))
    kept = {0}
    for start, part in zip(starts.tolist(), np.split(values, starts[1:]), strict=True):
        kept |= {start + int(part.argmin()), start + int(part.argmax()), start + len(part) - 1}
    return sorted(kept)


def _contact_layers(history: History, windows: Windows, what: str) -> tuple[str, list[_Layer]]:
    contacts = history.lifespans.contacts.oriented(history.directed)
    spans = contacts if what == "edges" else contacts.ends()
    items = spans.source.astype(np.int64) * history.nodes + spans.target
    rows = pl.DataFrame(
        {"item": items, "step": spans.start, "window": windows.of_step[spans.start]}
    )
    firsts = rows.group_by("item").agg(pl.col("step").min())
    if what == "nodes":
        rows = rows.group_by("item", "window").agg(pl.col("step").max())
    every, first = (windows.counts(frame["step"].to_numpy()) for frame in (rows, firsts))
    noun, novelty = (
        ("contacts", "first on their pair") if what == "edges" else ("active nodes", "new")
    )
    return noun, [_Layer("all", style.SKY, every), _Layer(novelty, style.INK, first)]


def _area(ax: Axes, windows: Windows, values: NDArray[Any], **options: Any) -> None:
    # Unlike `stairs`, this does not walk its outline in Python to find its limits.
    ax.fill_between(windows.bounds, np.append(values, 0), step="post", linewidth=0, **options)


def _on_axis(places: NDArray[Any]) -> NDArray[Any]:
    dates: Any = matplotlib.dates
    return np.asarray(dates.date2num(places) if is_dated(places) else places)


def _finish(ax: Axes, history: History, windows: Windows, ylabel: str) -> None:
    first, last = _on_axis(windows.bounds[[0, -1]])
    margin = (last - first) / 100
    ax.set_xlim(first - margin, last + margin)
    style.tidy(ax, ylabel.replace(" per ", "\nper ") if len(ylabel) > _LONGEST_LINE else ylabel)
    style.time_axis(ax, Calendar.of(history))
