"""The findings in plain words, shared by the terminal, the notebook and the page."""

from dataclasses import replace

import numpy as np

from nechain.history.history import History
from nechain.history.times import FOREVER, is_dated
from nechain.inference.anomalies.stretches import Stretch
from nechain.inference.changes.change_points import Change
from nechain.inference.explanation.result import Explanation
from nechain.report.calendar import Calendar
from nechain.report.costliest_steps import CostlyStep
from nechain.report.findings import Findings
from nechain.report.missing import Missing
from nechain.report.mixing import Mixing
from nechain.support.wording import counted, percent, printable, rounded, sentence

CODE_NAMES = {"naive": "Naive code", "chain": "Fitted chain", "adaptive": "Adaptive model"}
LONGEST_LABEL = 40
# Stands in a report for text that may reveal a node that was renamed or left out.
WITHHELD = "[withheld]"
_ENDS = ("node", "source", "target")
_LEAST_SHARE_OF_LEADER = 0.1
_EVENT_WORDS = {
    "add_node": "node {} came",
    "remove_node": "node {} left",
    "add_edge": "edge {} came",
    "remove_edge": "edge {} went",
    "contact": "contact {}",
}


def predictability(analysis: Findings) -> str:
    """What a whole event costs the adaptive model, beside the naive code."""
    if isinstance(analysis.surprise, Missing):
        return f"Its surprise could not be measured: {analysis.surprise}."
    spent, naive = analysis.bits_per_event, analysis.naive.total
    if naive == 0:
        return "After its first step there is nothing to predict."
    cost = f"With its time, an event costs the adaptive model {rounded(spent)} bits"
    if spent < naive:
        return f"{cost}, {percent(spent / naive)} of the {rounded(naive)} that a naive code spends."
    return f"{cost}; a naive code spends {rounded(naive)}, so no pattern was learnt that pays."


def budget_caption(explanation: Explanation) -> str:
    """What the bits of the waterfall measure."""
    noun = explanation.event_noun
    what = f"a {noun}'s two nodes" + " and when it ends" * explanation.has_hazard
    return f"bits to say {what}, over the last {explanation.held_out_events:,} {noun}s"


def not_found(explanation: Explanation) -> str:
    """The mechanisms that were tried and did not help, if any."""
    absent = [row.mechanism for row in explanation.verdicts if not row.present]
    return f"Tried and not found: {', '.join(absent)}." if absent else ""


def mixing_words(mixing: Mixing, *, is_inferred: bool) -> str:
    """How much stays within the levels of an attribute, or within inferred groups."""
    observed, expected = map(percent, mixing.shares_within())
    nouns = "contacts" if mixing.history.table.only_contacts() else "edges"
    if is_inferred:
        lead = f"The groups are inferred from the {nouns}, of which {observed} stay within one"
    else:
        alike = "range of " * mixing.is_quantity + mixing.name
        lead = f"{observed} of {nouns} join nodes of the same {alike}"
    return f"{lead}. Equally active nodes that mixed at random would give {expected}."


def no_changes(analysis: Findings) -> str:
    """Why no lasting change is listed."""
    if isinstance(analysis.changes, Missing):
        return f"Lasting changes could not be sought: {analysis.changes}."
    if not analysis.changes.traces:
        return "It is too short to show a lasting change."
    return "Its dynamics show no abrupt, lasting change."


def change_calendar(analysis: Findings, change: Change) -> Calendar:
    """A calendar that shows whole days, if the time of a change is known no better."""
    calendar = analysis.calendar
    lower, upper = calendar.positions([change.lower, change.upper])
    is_vague = calendar.seconds and upper - lower > np.timedelta64(12, "h")
    return replace(calendar, precision="D") if is_vague else calendar


def change_time(analysis: Findings, change: Change) -> str:
    """When a change came, as in "around 2004-06-09"."""
    calendar = change_calendar(analysis, change)
    zone = " UTC" * (calendar.is_utc and calendar.precision != "D")
    return f"around {calendar.period(change.time, change.time)}{zone}"


def evidence(analysis: Findings, stretch: Stretch) -> list[tuple[str, str]]:
    """The nodes and pairs that stand out most in a stretch, each with its count and the usual."""
    rows = [*stretch.leading_nodes, *stretch.leading_pairs]
    gaps = [abs(row["observed"] - row["expected"]) for row in rows]
    return [
        (
            _who([row[end] for end in _ENDS if end in row], analysis.history.directed),
            f"{counted(round(row['observed']), 'event')}, {_usual(row['expected'])} expected",
        )
        for gap, row in sorted(zip(gaps, rows, strict=True), key=lambda each: -each[0])
        if gap >= _LEAST_SHARE_OF_LEADER * max(gaps)
    ]


def leader(stretch: Stretch) -> str:
    """A sentence on the node that stands out most in a stretch, after a space; or nothing."""
    for row in stretch.leading_nodes[:1]:
        label, events = printable(row["node"], LONGEST_LABEL), round(row["observed"])
        usual = _usual(row["expected"])
        return f" Node {label} has {counted(events, 'event')}, with {usual} expected."
    return ""


def _usual(count: float) -> str:
    return "under 0.1" if count < 0.1 else f"{count:.2g}" if count < 10 else f"{count:,.0f}"


def _who(nodes: list[object], directed: bool) -> str:
    labels = (printable(node, LONGEST_LABEL) for node in nodes if node is not None)
    return (" -> " if directed else " -- ").join(labels)


def chain_lines(analysis: Findings) -> list[str]:
    """The chain's laws where they lead, or else one sentence on why they do not."""
    fit = analysis.chain.reported
    if isinstance(fit, Missing):
        return [f"No chain is fitted: {fit}."]
    if analysis.chain.leads:
        return fit.laws
    if not analysis.chain.is_checkable:
        return ["The history is too short to check the laws of a chain."]
    failed = f"{len(fit.failures)} of its {counted(len(fit.laws), 'choice')}"
    return [f"A chain describes this history poorly, with no law found for {failed}."]


def reading(history: History) -> str:
    """How the data are understood, beyond what the reader's notes say."""
    direction = "directed" if history.directed else "undirected"
    shape = f"{direction}{' multigraph' * history.multigraph} {history.kind}"
    words = f"Taken as {shape} at {counted(len(history.times), 'time')}"
    return sentence(f"{words}; {lifetime(history)}" if history.has_contacts else words)


def lifetime(history: History) -> str:
    """How contacts count as edges."""
    length = history.contact_lifetime
    if length == FOREVER:
        return "a contact makes an edge that stays"
    lasting = Calendar.of(history).length(history.start, history.start + length)
    return f"a contact makes an edge for {lasting}"


def unix_times(analysis: Findings) -> str:
    """That the dates shown are a guess from the size of the numbers, if they are."""
    if analysis.calendar.seconds is None or is_dated(analysis.history.times):
        return ""
    return "The times look like Unix times, and are shown as dates in UTC."


def entropy_rate(analysis: Findings) -> str:
    """The stationary entropy rate, or why the data support none."""
    rates = analysis.rates
    if isinstance(rates, Missing):
        return f"No stationary entropy rate: {rates}."
    words = f"Entropy rate, as the history looks stationary: {rounded(rates.chain.value)} bits"
    words += " per change under the chain"
    if rates.adaptive is not None:
        words += f", {rounded(rates.adaptive)} under the adaptive model"
    return sentence(words)


def chain_caveat(history: History) -> str:
    """What the chain leaves unsaid, which its bits must be read with."""
    if history.has_contacts and not history.multigraph:
        return "the graph alone: not the times, nor which pair repeats"
    return "the times are taken as given"


def event_words(moment: CostlyStep, directed: bool) -> str:
    """What happened in a moment, such as "edge a -> b came, and 3 more events"."""
    who = _who([moment.source, moment.target], directed)
    others = f", and {counted(moment.events - 1, 'more event')}" if moment.events > 1 else ""
    return _EVENT_WORDS[moment.event].format(who) + others
