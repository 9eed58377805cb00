"""The analysis on one terminal screen, as plain text."""

import textwrap
from collections.abc import Iterable, Iterator

from nechain.inference.fitting.text import aligned
from nechain.report import sentences
from nechain.report.findings import Findings
from nechain.report.missing import Missing
from nechain.support.wording import counted, percent, printable, sentence

_HEIGHT = 36
_FEWEST_STRETCHES, _MOST_STRETCHES, _NODES_SHOWN = 3, 5, 4
_INDENT = "  "


def as_text(analysis: Findings, width: int = 100) -> str:
    """How the data were read, the summary, the chain, the bits, and what was atypical."""
    history = analysis.history
    reading = " ".join([*map(sentence, history.notes), sentences.reading(history)])
    blocks = [
        [printable(analysis.name), *_wrapped([reading], width)],
        textwrap.wrap(" ".join(sentences.summary(analysis)), width, break_on_hyphens=False),
    ]
    if len(history.times) > 1:
        blocks += [[*_chain(analysis, width)], [*_bits(analysis, width)]]
        room = _HEIGHT - sum(len(block) + 1 for block in blocks) - 1
        blocks.append([*_atypical(analysis, width, room)])
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _chain(analysis: Findings, width: int) -> Iterator[str]:
    fit = analysis.fit
    if isinstance(fit, Missing):
        yield from textwrap.wrap(printable(f"No chain was fitted: {fit}."), width)
    else:
        yield "Fitted chain" + (", of each step's net change" if fit.is_net_change else "")
        yield from _wrapped(fit.laws, width, hanging=_INDENT)


def _bits(analysis: Findings, width: int) -> Iterator[str]:
    rows = [("Bits per event", "what", "when", "total", "")]
    for code, cost in analysis.costs.items():
        parts = (cost.what, cost.when, None if cost.when is None else cost.total)
        cells = ("" if part is None else f"{part:.2f}" for part in parts)
        remark = sentences.chain_caveat(analysis.history) if code == "chain" else ""
        rows.append((_INDENT + sentences.CODE_NAMES[code], *cells, remark))  # type: ignore[arg-type]
    yield from _clipped(aligned(rows, "<>>><"), width)
    if analysis.fit:
        yield from _wrapped([sentences.entropy_rate(analysis)], width)


def _atypical(analysis: Findings, width: int, room: int) -> Iterator[str]:
    calendar, stretches = analysis.calendar, analysis.atypical
    if stretches:
        # Each takes two lines.
        shown = stretches[: min(max(room // 2, _FEWEST_STRETCHES), _MOST_STRETCHES)]
        which = f"the first {len(shown)} of {len(stretches):,}; " * (len(shown) < len(stretches))
        yield f"Atypical stretches ({which}false-alarm rate {percent(analysis.false_alarm_rate)})"
        for rank, stretch in enumerate(shown, 1):
            when = calendar.period(stretch.start, stretch.end)
            facts = f"{counted(stretch.events, 'event')}, excess {stretch.excess_bits:+,.0f} bits"
            nodes = ", ".join(map(str, stretch.nodes[:_NODES_SHOWN]))
            yield printable(f"{_INDENT}{rank}. {when}: {stretch.description}", width)
            yield printable(f"{_INDENT}   {facts}{nodes and '; nodes '}{nodes}", width)
        return
    if analysis.surprise and isinstance(analysis.stretches, Missing):
        yield from textwrap.wrap(printable(f"No stretches: {analysis.stretches}."), width)
    if moments := analysis.costliest:
        yield "Costliest moments"
        table = [
            (
                _INDENT + calendar.period(moment.time, moment.time),
                f"{moment.bits:,.0f} bits",
                sentences.event_words(moment, analysis.history.directed),
            )
            for moment in moments
        ]
        yield from _clipped(aligned(table, "<><"), width)


def _wrapped(paragraphs: Iterable[str], width: int, hanging: str = "") -> Iterator[str]:
    wrapper = textwrap.TextWrapper(width, _INDENT, _INDENT + hanging, break_on_hyphens=False)
    for paragraph in paragraphs:
        yield from wrapper.wrap(printable(paragraph))


def _clipped(table: str, width: int) -> Iterator[str]:
    return (printable(line, width) for line in table.split("\n"))
