"""The opening of a report: what drives a network, what changed, and what stands out."""

import numpy as np

from nechain.history.events import ADD_EDGE, ADD_NODE, CONTACT, NO_NODE, REMOVE_NODE
from nechain.history.history import History
from nechain.history.times import FOREVER
from nechain.models.relational.covariates import ATTRIBUTE, MISSING, Covariate
from nechain.report import sentences
from nechain.report.bit_budget import waterfall
from nechain.report.findings import Findings
from nechain.report.missing import Missing, present
from nechain.report.mixing import shared_levels
from nechain.support.wording import counted, percent, printable, rounded, with_and

# A mechanism is named in the summary if it has this share of the saving.
_LEAST_SHARE_NAMED = 0.05
_HUB_SHARE, _FEWEST_NODES_FOR_A_HUB = 0.5, 10
_MECHANISM_WORDS = {
    "activity": "who has been active",
    "popularity": "who is popular",
    "repetition": "a pair's own past",
    "reciprocity": "replies",
    "closure": "partners in common",
    "groups": "groups",
    "persistence": "the age of ties",
}


def summary(analysis: Findings) -> list[str]:
    """A paragraph each on the size, the mechanisms, the lasting changes and the anomalies."""
    if len(analysis.history.times) == 1:
        return [_size(analysis), "With one step there is no change to measure."]
    return [
        f"{_size(analysis)} {_growth(analysis)}",
        _drivers(analysis) + _laws(analysis),
        _changes(analysis),
        _atypical(analysis),
    ]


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


def _growth(analysis: Findings) -> str:
    history = analysis.history
    nodes, edges = (analysis.sizes[name].to_numpy() for name in ("nodes", "edges"))
    if history.events and history.table.only_contacts():
        if history.contact_lifetime != FOREVER:
            most, usual = counted(int(edges.max()), "pair"), int(np.median(edges))
            return f"It has up to {most} in contact at once, and typically {usual:,}."
        share = 1 - edges[-1] / history.events
        repeats = f"{percent(share)} of contacts repeat" if share else "no contact repeats"
        pairs = "" if history.multigraph else f", and {repeats} an earlier pair"
        return f"It grows to {counted(int(edges[-1]), 'edge')}{pairs}.{_hub(history)}"
    first, last = (
        f"{counted(int(nodes[step]), 'node')} and {counted(int(edges[step]), 'edge')}"
        for step in (0, -1)
    )
    turnover = _turnover(history, int(edges[-1] - edges[0]))
    return f"It starts with {first} and ends with {last}; {turnover}."


def _hub(history: History) -> str:
    """A sentence on a node that has most of the contacts, unless there are too few to tell."""
    source, target = history.table.source, history.table.target
    counts = np.bincount(np.append(source[source != NO_NODE], target[target != source]))
    share = counts.max() / history.events
    if share <= _HUB_SHARE or history.nodes < _FEWEST_NODES_FOR_A_HUB:
        return ""
    label = printable(history.labels[int(counts.argmax())], sentences.LONGEST_LABEL)
    return f" Node {label} takes part in {percent(share)} of contacts."


def _turnover(history: History, edge_gain: int) -> str:
    table = history.net().table
    counts = np.bincount(table.event[table.offsets[1] :], minlength=CONTACT + 1).tolist()
    came, went = [counted(counts[ADD_NODE], "node")], [counted(counts[REMOVE_NODE], "node")]
    if not history.has_contacts:
        # Edges that go with their node have no row, so the balance counts them.
        came.append(counted(counts[ADD_EDGE], "edge"))
        went.append(counted(counts[ADD_EDGE] - edge_gain, "edge"))
    returns = ", counting returns," * (counts[ADD_NODE] > history.nodes)
    return f"on the way{returns} {with_and(came)} come, and {with_and(went)} go"


def _drivers(analysis: Findings) -> str:
    found = analysis.explanation
    if isinstance(found, Missing):
        return f"No mechanism could be tested: {found}. {sentences.predictability(analysis)}"
    naive, *savings, news = waterfall(found)
    noun, saved = found.event_noun, naive.bits - news.bits
    cycles = with_and(f"a {cycle}" for cycle in found.rhythms)
    rhythm = cycles and f" It has {cycles} rhythm."
    if not savings:
        return f"No mechanism that was tried helps to predict who has the next {noun}.{rhythm}"
    named = [bar.name for bar in savings if bar.bits >= _LEAST_SHARE_NAMED * saved]
    words = with_and(_MECHANISM_WORDS.get(name) or _attribute(analysis, name) for name in named)
    events = f"{noun}s"
    if noun == "tie":
        events = "ties (runs of contact)" if analysis.history.has_contacts else "new ties"
    return (
        f"Its {events} are best predicted by {words}{', in that order' * (len(named) > 1)}. "
        f"Of the {rounded(naive.bits)} bits that a naive code spends on a {noun}, time aside, "
        f"the mechanisms save {percent(saved / naive.bits)}.{rhythm}"
    )


def _attribute(analysis: Findings, mechanism: str) -> str:
    """With its commonest values, since a column's name may say little."""
    name = mechanism.removeprefix(ATTRIBUTE)
    covariate = Covariate.of(mechanism, analysis.history.node_attributes[name])
    levels = [] if covariate.numbers is not None else shared_levels(covariate)
    values = [printable(level, sentences.LONGEST_LABEL) for level in levels if level != MISSING]
    return f"the nodes' {name}" + (f" (such as {' or '.join(values[:2])})" if values else "")


def _laws(analysis: Findings) -> str:
    if not analysis.chain.leads:
        return ""
    fit = present(analysis.fit)
    share = "Most" if fit.failures else "All"
    return f" {share} of the laws of a fitted chain, for how nodes and edges come and go, hold up."


def _changes(analysis: Findings) -> str:
    changes = analysis.changes
    if isinstance(changes, Missing) or not changes:
        return sentences.no_changes(analysis)
    largest = max(changes, key=lambda change: change.bits)
    lead = "Its dynamics change once,"
    if len(changes) > 1:
        lead = f"Its dynamics change {len(changes):,} times, most of all"
    return f"{lead} {sentences.change_time(analysis, largest)}. {largest.sentence}"


def _atypical(analysis: Findings) -> str:
    if isinstance(analysis.stretches, Missing):
        return f"Atypical stretches could not be sought: {analysis.stretches}."
    if not analysis.atypical:
        return "No stretch is atypical."
    first, count = analysis.atypical[0], len(analysis.atypical)
    when = analysis.calendar.rough_period(first.start, first.end)
    lead = (
        "One stretch is atypical," if count == 1 else f"{count:,} stretches are atypical, above all"
    )
    return f"{lead} {when}: {first.description}.{sentences.leader(first)}"
