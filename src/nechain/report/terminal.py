"""The analysis on one terminal screen, as plain text."""

import textwrap
from collections.abc import Iterable, Iterator

from nechain.inference.explanation.rhythm import RHYTHM
from nechain.inference.fitting.text import aligned
from nechain.report import sentences
from nechain.report.bit_budget import waterfall
from nechain.report.findings import Findings
from nechain.report.missing import Missing
from nechain.report.summary import summary
from nechain.support.wording import counted, percent, printable, sentence

_HEIGHT = 40
_FEWEST_STRETCHES, _MOST_STRETCHES, _MOST_CHANGES = 3, 5, 5
_LONGEST_MECHANISM = 20
_INDENT = "  "


def as_text(analysis: Findings, width: int = 100) -> str:
    """The summary, where the bits go, the changes, what was atypical, and the chain."""
    history = analysis.history
    reading = " ".join([*map(sentence, history.notes), sentences.reading(history)])
    opening = printable(" ".join(summary(analysis)))
    blocks = [
        [printable(analysis.name), *_wrapped([reading], width)],
        textwrap.wrap(opening, width, break_on_hyphens=False),
    ]
    if len(history.times) > 1:
        chain = [*_chain(analysis, width)]
        leading, trailing = (chain, []) if analysis.chain.leads else ([], chain)
        blocks += [[*_mechanisms(analysis, width)], leading, [*_changes(analysis, width)]]
        room = _HEIGHT - sum(len(block) + 1 for block in (*blocks, trailing) if block) - 1
        blocks += [[*_atypical(analysis, width, room)], trailing]
    return "\n\n".join("\n".join(block) for block in blocks if block)


def _mechanisms(analysis: Findings, width: int) -> Iterator[str]:
    """A waterfall chart in characters, with each mechanism's sentence beside its bar."""
    found = analysis.explanation
    if isinstance(found, Missing):
        return
    yield from textwrap.wrap(f"Where the bits go ({sentences.budget_caption(found)})", width)
    bars, columns = waterfall(found), width // 5
    scale = columns / (bars[0].bits or 1)
    names = [printable(bar.name, _LONGEST_MECHANISM) for bar in bars]
    for name, bar in zip(names, bars, strict=True):
        first = min(max(round(bar.start * scale), 0), columns - 1)
        length = max(round((bar.start + bar.bits) * scale) - first, 1)
        picture = " " * first + ("=" if bar.sentence else "#") * length
        row = f"{_INDENT}{name:{max(map(len, names))}} {bar.figure:>6}  {picture:{columns}}  "
        wrapper = textwrap.TextWrapper(width, row, " " * len(row))
        yield from wrapper.wrap(printable(bar.sentence)) or [row.rstrip()]
    rhythm = [row.sentence for row in found.verdicts if row.mechanism == RHYTHM and row.present]
    remarks = [*rhythm, sentences.not_found(found), sentences.predictability(analysis)]
    yield from _wrapped(remarks, width, hanging=_INDENT)


def _changes(analysis: Findings, width: int) -> Iterator[str]:
    """A list, where there are more than the one that the summary gives."""
    changes = analysis.changes
    if isinstance(changes, Missing) or len(changes) < 2:
        return
    largest = sorted(changes, key=lambda change: -change.bits)[:_MOST_CHANGES]
    which = f" (the largest {len(largest)} of {len(changes):,})" * (len(largest) < len(changes))
    yield f"Lasting changes{which}"
    lines = (
        sentence(f"{sentences.change_time(analysis, change)}. {change.sentence}")
        for change in changes
        if change in largest
    )
    yield from _wrapped(lines, width, hanging=_INDENT)


def _chain(analysis: Findings, width: int) -> Iterator[str]:
    fit, lines = analysis.chain.reported, sentences.chain_lines(analysis)
    if isinstance(fit, Missing) or not analysis.chain.leads:
        yield from textwrap.wrap(printable(lines[0]), width)
        return
    yield "Fitted chain" + (", of each step's net change" if fit.is_net_change else "")
    yield from _wrapped(lines, width, hanging=_INDENT)
    yield ""
    yield from _bits(analysis, width)


def _bits(analysis: Findings, width: int) -> Iterator[str]:
    rows = [("Bits per event", "what", "when", "total", "")]
    for code, cost in analysis.costs.items():
        parts = (cost.what, cost.when, None if cost.when is None else cost.total)
        cells = ("" if part is None else f"{part:.2f}" for part in parts)
        remark = sentences.chain_caveat(analysis.history) if code == "chain" else ""
        rows.append((_INDENT + sentences.CODE_NAMES[code], *cells, remark))  # type: ignore[arg-type]
    yield from _clipped(aligned(rows, "<>>><"), width)
    yield from _wrapped([sentences.entropy_rate(analysis)], width)


def _atypical(analysis: Findings, width: int, room: int) -> Iterator[str]:
    calendar, stretches = analysis.calendar, analysis.atypical
    if stretches:
        # Each takes about two lines.
        shown = stretches[: min(max(room // 2, _FEWEST_STRETCHES), _MOST_STRETCHES)]
        which = f"the first {len(shown)} of {len(stretches):,}; " * (len(shown) < len(stretches))
        yield f"Atypical stretches ({which}false-alarm rate {percent(analysis.false_alarm_rate)})"
        for rank, stretch in enumerate(shown, 1):
            when = calendar.period(stretch.start, stretch.end)
            events = counted(stretch.events, "event")
            words = f"{rank}. {when}, {events}: {stretch.description}.{sentences.leader(stretch)}"
            yield from _wrapped([words], width, hanging="   ")
    elif not analysis.explanation and (moments := analysis.costliest):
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
