"""The findings in plain words, shared by the terminal, the notebook and the page."""

import numpy as np

from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT, REMOVE_NODE
from nechain.history.history import History
from nechain.history.times import FOREVER, is_dated
from nechain.report.calendar import Calendar
from nechain.report.costliest_steps import CostlyStep
from nechain.report.findings import Findings
from nechain.report.missing import Missing
from nechain.support.wording import counted, percent, printable, rounded, sentence, with_and

CODE_NAMES = {"naive": "Naive code", "chain": "Fitted chain", "adaptive": "Adaptive model"}
LONGEST_LABEL = 40
# Stands in a report for text that may reveal a node that was renamed or left out.
WITHHELD = "[withheld]"
_EVENT_WORDS = {
    "add_node": "node {} came",
    "remove_node": "node {} left",
    "add_edge": "edge {} came",
    "remove_edge": "edge {} went",
    "contact": "contact {}",
}


def summary(analysis: Findings) -> list[str]:
    """How big the network is, how it changes, how predictable it is, and when it was not."""
    if len(analysis.history.times) == 1:
        return [_size(analysis), "With one step there is no change to measure."]
    return [_size(analysis), _change(analysis), _predictability(analysis), _atypical(analysis)]


def _size(analysis: Findings) -> str:
    history, calendar = analysis.history, analysis.calendar
    direction = "directed" if history.directed else "undirected"
    events = counted(history.events, "contact" if history.table.only_contacts() else "event")
    period = calendar.rough_period(history.start, history.end)
    if len(history.times) == 1:
        when = f"at one moment ({period})"
    else:
        when = f"over {calendar.length(history.start, history.end)} ({period})"
    return f"This {direction} network has {events} among {counted(history.nodes, 'node')}, {when}."


def _change(analysis: Findings) -> str:
    history = analysis.history
    nodes, edges = (analysis.sizes[name].to_numpy() for name in ("nodes", "edges"))
    if history.events and history.table.only_contacts():
        if history.contact_lifetime != FOREVER:
            most, usual = counted(int(edges.max()), "pair"), int(np.median(edges))
            return f"It has up to {most} in contact at once, and typically {usual:,}."
        repeats = percent(1 - edges[-1] / history.events)
        pairs = "" if history.multigraph else f", and {repeats} of contacts repeat an earlier pair"
        return f"It reaches {counted(int(edges[-1]), 'edge')}{pairs}."
    first, last = (
        f"{counted(int(nodes[step]), 'node')} and {counted(int(edges[step]), 'edge')}"
        for step in (0, -1)
    )
    turnover = _turnover(history, int(edges[-1] - edges[0]))
    return f"It starts with {first} and ends with {last}; {turnover}."


def _turnover(history: History, edge_gain: int) -> str:
    table = history.net().table
    counts = np.bincount(table.event[table.offsets[1] :], minlength=CONTACT + 1).tolist()
    came, went = [counted(counts[ADD_NODE], "node")], [counted(counts[REMOVE_NODE], "node")]
    if not history.has_contacts:
        # Edges that go with their node have no row, so the balance counts them.
        came.append(counted(counts[ADD_EDGE], "edge"))
        went.append(counted(counts[ADD_EDGE] - edge_gain, "edge"))
    return f"on the way {with_and(came)} come, and {with_and(went)} go"


def _predictability(analysis: Findings) -> str:
    if isinstance(analysis.surprise, Missing):
        return f"Its surprise could not be measured: {analysis.surprise}."
    spent, naive = analysis.bits_per_event, analysis.naive.total
    if naive == 0:
        return "After its first step there is nothing to predict."
    news = f"An event carries {rounded(spent)} bits of news"
    if spent < naive:
        return f"{news}, {percent(spent / naive)} of the {rounded(naive)} that a naive code spends."
    return f"{news}; a naive code spends {rounded(naive)}, so no pattern was learnt that pays."


def _atypical(analysis: Findings) -> str:
    if isinstance(analysis.stretches, Missing):
        return "Atypical stretches could not be sought."
    if not analysis.atypical:
        return "No stretch is atypical."
    first, count = analysis.atypical[0], len(analysis.atypical)
    when = analysis.calendar.rough_period(first.start, first.end)
    lead = (
        "One stretch is atypical," if count == 1 else f"{count:,} stretches are atypical, above all"
    )
    return f"{lead} {when}: {first.description}."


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
    ends = (each for each in (moment.source, moment.target) if each is not None)
    who = (" -> " if directed else " -- ").join(printable(end, LONGEST_LABEL) for end in ends)
    others = f", and {counted(moment.events - 1, 'more event')}" if moment.events > 1 else ""
    return _EVENT_WORDS[moment.event].format(who) + others
