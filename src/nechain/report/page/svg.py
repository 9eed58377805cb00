"""Figures as inline SVG, whose text stays text for the browser to set."""

import io
import re
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import matplotlib.style
from markupsafe import Markup
from matplotlib.figure import Figure

from nechain.report.missing import Missing, attempt
from nechain.report.plots.style import GREY, INK

_STYLE = {
    "svg.fonttype": "none",
    "font.size": 9,
    "font.family": "sans-serif",
    "font.sans-serif": ["DejaVu Sans"],
    "axes.edgecolor": GREY,
    "axes.facecolor": "none",
    "figure.facecolor": "none",
    **dict.fromkeys(("xtick.color", "ytick.color"), GREY),
    **dict.fromkeys(("text.color", "axes.labelcolor", "xtick.labelcolor", "ytick.labelcolor"), INK),
}
# Matplotlib's settings belong to the whole process, and its fonts are not safe under threads.
_ONE_AT_A_TIME = threading.Lock()
_ROOT = re.compile(r'<svg [^>]*(viewBox="[^"]*")[^>]*>')
_GROUP_NAME = re.compile(r'<g id="[^"]*"')


class FigureSize(NamedTuple):
    """A figure's size and margins in inches. Fixed margins line figures up, and draw faster."""

    width: float
    height: float
    left: float = 0.68
    right: float = 0.16
    top: float = 0.27
    bottom: float = 0.46


def svg_figure(
    description: str, frame: FigureSize, draw: Callable[..., object]
) -> Markup | Missing:
    """What `draw(ax=...)` draws, or why it cannot. The description is for screen readers."""
    return attempt(lambda: _as_svg(description, frame, draw))


def _as_svg(description: str, frame: FigureSize, draw: Callable[..., object]) -> Markup:
    width, height = frame.width, frame.height
    box = (
        frame.left / width,
        frame.bottom / height,
        1 - (frame.left + frame.right) / width,
        1 - (frame.top + frame.bottom) / height,
    )
    text = io.StringIO()
    with _own_settings(salt=f"{description} {frame}"):
        figure = Figure((width, height))
        draw(ax=figure.add_axes(box))
        no_metadata = dict.fromkeys(("Creator", "Date", "Format", "Type"))
        figure.savefig(text, format="svg", metadata=no_metadata)
    _, view, body = _ROOT.split(text.getvalue(), maxsplit=1)
    # Every figure numbers its groups from 1, and a page must not repeat an id.
    body = _GROUP_NAME.sub("<g", body)
    root = Markup('<svg role="img" aria-label="{}" {}>').format(description, Markup(view))
    return root + Markup(body)


@contextmanager
def _own_settings(salt: str) -> Iterator[None]:
    """The salt makes a figure's ids differ from those of the others, but not from run to run."""
    settings: Any = ["default", _STYLE | {"svg.hashsalt": salt}]
    with _ONE_AT_A_TIME, matplotlib.style.context(settings), warnings.catch_warnings():
        # The browser has fonts that Matplotlib lacks.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield
