"""Filling the HTML templates with the findings of an analysis."""

import re
from functools import cache, partial

import jinja2
from markupsafe import Markup, escape

from nechain import __version__
from nechain.inference.fitting import display
from nechain.inference.fitting.text import shown
from nechain.report import sentences
from nechain.report.findings import Findings
from nechain.report.missing import attempt, side_by_side
from nechain.report.page import sections, simulations
from nechain.report.summary import summary
from nechain.support import wording
from nechain.support.wording import counted, printable

_WORDING = ("as_odds", "percent", "rounded", "sentence")
# The values of these options may name nodes that were renamed or left out.
_OPTIONS_WITH_LABELS = ("rename", "nodes")


def as_page(analysis: Findings) -> str:
    """The whole report."""
    # Drawing holds the interpreter's lock and simulating does not, so they overlap well.
    twin, forecast, drawn, goodness = side_by_side(
        "Making the report",
        partial(attempt, partial(simulations.checked_twin, analysis)),
        partial(attempt, partial(simulations.short_forecast, analysis)),
        partial(_without_simulation, analysis),
        partial(attempt, partial(simulations.checked_fit, analysis)),
    )
    return _template().render(
        analysis=analysis,
        summary=summary(analysis),
        options={
            name: sentences.WITHHELD if name in _OPTIONS_WITH_LABELS else value
            for name, value in analysis.options.items()
        },
        **drawn,
        twin=twin,
        twin_words=twin and sections.twin_words(analysis, twin),
        twin_curves=twin and sections.check_curves(twin.check, sections.TWIN_CURVES),
        goodness=goodness,
        statistics=goodness and sections.statistics(goodness),
        goodness_curves=goodness and analysis.chain.leads and sections.check_curves(goodness),
        forecast=forecast,
        forecast_curves=forecast and sections.forecast_curves(analysis, forecast),
        forecast_words=forecast and sections.forecast_words(analysis, forecast),
    )


def _without_simulation(analysis: Findings) -> dict[str, object]:
    """The sections that wait for no simulation."""
    parts = (
        sections.waterfall,
        sections.groups,
        sections.rhythm,
        sections.change_traces,
        sections.size_and_churn,
        sections.surprise,
        sections.stretch_sections,
        sections.close_up,
        sections.roles,
        sections.bars,
    )
    return {part.__name__: attempt(partial(part, analysis)) for part in parts}


def _whole_dates(text: str) -> Markup:
    """Text whose dates are not broken at a hyphen."""
    return _marked_up(text, r"\d{4}-\d\d-\d\d", r'<span class="whole">\g<0></span>')


def _raised(text: str) -> Markup:
    """A law's words, with its exponents raised."""
    return _marked_up(text, r"\^(-?[\d.,e+-]*\d|\?)", r"<sup>\1</sup>")


def _marked_up(text: str, pattern: str, markup: str) -> Markup:
    return Markup(re.sub(pattern, markup, str(escape(text))))


@cache
def _template() -> jinja2.Template:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("nechain.report.page"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.globals |= {"sentences": sentences, "fit_display": display, "version": __version__}
    templates.filters |= {
        "counted": counted,
        "printable": printable,
        "whole": "{:,.0f}".format,
        "shown": shown,
        "whole_dates": _whole_dates,
        "raised": _raised,
        **{name: getattr(wording, name) for name in _WORDING},
    }
    return templates.get_template("page.html")
