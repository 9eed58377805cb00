"""The whole cost of an event under each code."""

from collections.abc import Mapping

from matplotlib.axes import Axes

from nechain.history.history import History
from nechain.report.code_lengths import Cost
from nechain.report.findings import Findings
from nechain.report.plots import style
from nechain.report.sentences import CODE_NAMES


def plot_costs(analysis: Findings, *, ax: Axes | None = None) -> Axes:
    """Bits per event under the naive code, the fitted chain and the adaptive model."""
    return draw_costs(analysis.history, analysis.costs, ax=style.axes(ax, (5.0, 2.2)))


def draw_costs(history: History, costs: Mapping[str, Cost], *, ax: Axes) -> Axes:
    """A bar for each of these codes."""
    names = [CODE_NAMES[code].replace(" ", "\n") for code in costs]
    what, when = [cost.what for cost in costs.values()], [c.when or 0 for c in costs.values()]
    ax.barh(names, what, 0.62, color=style.BLUE, label="what happened")
    ends = ax.barh(names, when, 0.62, left=what, color=style.SKY, label="when")
    remark = ", graph only" if history.has_contacts else ", no times"
    totals = [f"{cost.total:.2f}{remark * (cost.when is None)}" for cost in costs.values()]
    ax.bar_label(ends, totals, padding=3)
    reach = max(cost.total * (1.7 if cost.when is None else 1.2) for cost in costs.values())
    ax.set(xlabel="bits per event", xlim=(0, reach or 1))
    ax.invert_yaxis()
    ax.spines[["top", "right"]].set_visible(False)
    ax.tick_params(axis="y", length=0)
    style.legend(ax)
    return ax
