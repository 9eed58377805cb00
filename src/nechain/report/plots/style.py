"""What the figures share: colours, axes, and text that is shown as typed."""

import io
import math
from typing import Any

import matplotlib.dates
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, MaxNLocator, NullLocator

from nechain.report.calendar import Calendar

# Okabe and Ito's palette. Whatever differs in colour also differs in place, line or shape.
BLUE, VERMILION, ORANGE, SKY, PURPLE = "#0072B2", "#D55E00", "#E69F00", "#56B4E9", "#CC79A7"
GREEN = "#009E73"
INK, GREY, FAINT = "#1F2933", "#7B8794", "#E4E7EB"
BAND: dict[str, Any] = {"color": VERMILION, "alpha": 0.2, "linewidth": 0}
RIM: dict[str, Any] = {"edgecolors": "white", "linewidths": 0.5}
# Labels are neither mathematics nor TeX.
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
_INCHES_PER_TICK = 0.85
# Matplotlib's date ticks are Python datetimes, rounded outwards, so they fail near the years 1 and
# 9999. It is used only between these dates.
_ORDINARY_DATES = np.array(["1000", "3000"], "M8[D]")


class _StandaloneFigure(Figure):
    """A figure that pyplot does not know, and that a notebook can show all the same."""

    def _repr_png_(self) -> bytes:
        image = io.BytesIO()
        self.savefig(image, format="png")
        return image.getvalue()


def axes(ax: Axes | None, size: tuple[float, float] = (7.0, 3.2)) -> Axes:
    """The axes given, or those of a new figure of so many inches."""
    return _StandaloneFigure(size, layout="constrained").add_subplot() if ax is None else ax


def tidy(ax: Axes, ylabel: str) -> None:
    """Two spines, faint rules, and round numbers with thousands marked."""
    ax.spines[["top", "right"]].set_visible(False)
    ax.grid(axis="y", color=FAINT)
    ax.set_axisbelow(True)
    ax.set_ylabel(ylabel, **LITERAL)
    low, high = ax.get_ylim()
    ax.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10], integer=bool(high - low > 1)))
    ax.yaxis.set_major_formatter(numbers(abbreviated=max(high, -low) >= 1e4))


def compress_scale(ax: Axes, peak: float) -> None:
    """Make the vertical scale logarithmic, on both sides of zero, and say so."""
    decades = math.ceil(math.log10(peak))
    ax.set_yscale("symlog", linthresh=10.0 ** max(decades - 3, 1), linscale=0.8)
    ax.set_ylim(-1.3 * peak if ax.dataLim.y0 < 0 else 0, 1.3 * peak)
    ax.yaxis.set_major_formatter(numbers(abbreviated=True))
    ax.yaxis.set_minor_locator(NullLocator())
    ax.set_title("log scale", loc="right", size="small", color=GREY, y=1, pad=3)


def time_axis(ax: Axes, calendar: Calendar) -> None:
    """Real dates where there are any, no closer than they can be read."""
    inches = ax.bbox.width / ax.figure.dpi
    ticks = max(int(inches / _INCHES_PER_TICK), 3)
    ax.set_xlabel(calendar.axis_label)
    if calendar.seconds is None:
        ax.xaxis.set_major_locator(MaxNLocator(ticks, steps=[1, 2, 5, 10], integer=True))
        ax.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.12g}"))
        return
    dates: Any = matplotlib.dates
    (left, right), (earliest, latest) = ax.get_xlim(), dates.date2num(_ORDINARY_DATES)
    if left < earliest or right > latest:
        _set_iso_ticks(ax, ticks)
        return
    locator = dates.AutoDateLocator("UTC", minticks=ticks // 3 + 1, maxticks=ticks + 3)
    ax.xaxis.set_major_locator(locator)
    offsets = ["", "%Y", "%b %Y", "%Y-%m-%d", "%Y-%m-%d", "%Y-%m-%d %H:%M"]
    ax.xaxis.set_major_formatter(dates.ConciseDateFormatter(locator, "UTC", offset_formats=offsets))


def _set_iso_ticks(ax: Axes, count: int) -> None:
    """Label a date axis in ISO 8601, in the coarsest unit that gives it two ticks or more."""
    dates: Any = matplotlib.dates
    milliseconds = np.rint(np.array(ax.get_xlim()) * 86_400_000).astype("m8[ms]")
    limits = np.datetime64(dates.get_epoch(), "ms") + milliseconds
    for unit in ("Y", "M", "D", "m", "s", "ms"):
        before, last = limits.astype(f"M8[{unit}]").astype(np.int64).tolist()
        if last - before >= 2:
            break
    # NumPy counts years from 1970, but the round ones count from 0. Longer labels need more room.
    origin, intervals = (-1970, count) if unit == "Y" else (before, 3)
    locator = MaxNLocator(intervals, steps=[1, 2, 5, 10], integer=True)
    values = origin + np.array(locator.tick_values(before - origin, last - origin))
    moments = values[(values > before) & (values <= last)].astype(np.int64).astype(f"M8[{unit}]")
    ax.set_xticks(dates.date2num(moments), [str(each).replace("T", "\n") for each in moments])


def numbers(*, abbreviated: bool) -> FuncFormatter:
    """Sizes such as 1,500, or else 1.5k and 3M. A figure that mirrors its axis needs no sign."""

    def shown(value: float, _: object) -> str:
        size = abs(value)
        if size >= 1e6:
            return f"{size / 1e6:g}M"
        return f"{size / 1e3:g}k" if abbreviated and size >= 1e3 else f"{size:,g}"

    return FuncFormatter(shown)


def legend(ax: Axes, **options: Any) -> None:
    """One row above the axes, where it hides nothing."""
    place: dict[str, Any] = {
        "loc": "lower left",
        "bbox_to_anchor": (0, 1),
        "borderaxespad": 0.1,
        "borderpad": 0,
    }
    spacing: dict[str, Any] = {
        "ncols": 4,
        "columnspacing": 1.1,
        "handlelength": 1.5,
        "handletextpad": 0.4,
    }
    ax.legend(frameon=False, **(place | spacing | options))
