"""What a reader of a fit's numbers should know."""

from collections.abc import Iterator

from nechain.history.times import FOREVER, format_duration
from nechain.inference.fitting.families import CLOSURES
from nechain.inference.fitting.plan import STANDARD
from nechain.inference.fitting.ranking.candidates import FROM_A_SAMPLE
from nechain.inference.fitting.ranking.selection import Selection
from nechain.inference.fitting.ranking.task import CLOSING_ROLES
from nechain.models.chain.moves import SAME
lazy from nechain.inference.fitting.results.result import Fit


def notes_on(fit: Fit) -> list[str]:
    """The notes, a sentence or two each."""
    evidence, found = fit.evidence, []
    history = evidence.replays[0].history
    if history.has_contacts:
        lifetime = history.contact_lifetime
        lasting = "for ever" if lifetime == FOREVER else f"for {format_duration(lifetime)}"
        found.append(f"Contacts are edges that last {lasting}.")
        if (evidence.kind == SAME).any() and not evidence.multigraph:
            found[-1] += " Repeating a live one changes nothing, so which it was costs no bits."
    if fit.is_net_change:
        found.append(
            "This is a fit of net change: some steps hold several changes, which are taken in a "
            "shuffled order. Whatever was undone within a step is unseen."
        )
    if not evidence.observed.all():
        found.append("The net change across each excluded stretch is not counted.")
    if fit.plan.effort.is_quick:
        found.append(
            "A quick fit: it tries fewer laws, and on a long history estimates them from a sample."
        )
    for selection in fit.phases.selections:
        if not fit.plan.effort.is_quick and _is_sampled(selection):
            found.append(
                "The history is long, so some laws were fitted to a sample of the steps, and a "
                "length with ~ is estimated from it. Name a law to fit it to all."
            )
        if any(_lacks_closure(fit, selection, role) for role in CLOSING_ROLES):
            found.append(
                "Laws that scan neighbourhoods were not tried, as they are too large here; name "
                "one to fit it all the same."
            )
        found += [f"The model is {what}." for what in _marks(selection)]
    return list(dict.fromkeys(found))


def _is_sampled(selection: Selection) -> bool:
    estimates = (each for best in selection.winners.values() for each in best.estimates)
    candidates = (each for ranking in selection.rankings.values() for each in ranking)
    return any(each.note == FROM_A_SAMPLE for each in estimates) or not all(
        each.is_exact for each in candidates
    )


def _lacks_closure(fit: Fit, selection: Selection, role: str) -> bool:
    tried = {candidate.name for candidate in selection.rankings.get(role, ())}
    return bool(tried) and STANDARD in fit.plan.of(role) and not tried & CLOSURES.keys()


def _marks(selection: Selection) -> Iterator[str]:
    chain = selection.chain
    if not chain.is_markov:
        yield "not Markov in the graph: it remembers ages, or the nodes that left"
    if "attachment" in selection.rankings and "removal" not in selection.rankings:
        yield "not ergodic: no node ever leaves"
    if "attachment" not in selection.rankings:
        yield "silent on attachment: no new node had anyone to link to"
