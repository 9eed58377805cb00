"""A fit in words, for a terminal, a notebook and JSON, with the notes that its numbers need."""

import html
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import polars as pl

from nechain.history.times import FOREVER, format_duration, is_dated
from nechain.inference.fitting.candidates import (
    FROM_A_SAMPLE,
    UNOBSERVED,
    Candidate,
    Estimated,
)
from nechain.inference.fitting.families import CLOSURES
from nechain.inference.fitting.fitted_chain import FittedChain
from nechain.inference.fitting.goodness_of_fit import Failures
from nechain.inference.fitting.model_selection import Selection
from nechain.inference.fitting.problem import CLOSING_ROLES
from nechain.inference.fitting.specification import STANDARD
from nechain.inference.fitting.text import aligned, shown
from nechain.models.chain.transitions import SAME
from nechain.support.wording import with_and

SUBJECTS = {
    "schedule": "Schedule",
    "attachment": "Attachment",
    "links": "Links per new node",
    "incoming": "Incoming attachment",
    "incoming_links": "Incoming links per new node",
    "removal": "Node removal",
    "returning": "Returning",
    "source": "New edge's source",
    "target": "New edge's target",
    "loops": "Loops",
    "edge_removal": "Edge removal",
}
_MOST_ROWS_SHOWN = 24
_ARTEFACT = "no better than a uniform choice among the eligible candidates"


def sentences(fit: FittedChain, failures: Failures) -> list[str]:
    """The chosen laws, a sentence each. One that fails its goodness of fit is not stated."""
    return [
        f"{title + ', ' if title else ''}{SUBJECTS[role]}: {finding(best, failures.get(role))}"
        for title, selection in zip(_phase_titles(fit), fit.phases.selections, strict=True)
        for role, best in selection.winners.items()
    ]


def finding(best: Candidate, failed: list[str] | None) -> str:
    """A role's best law in words, or else the statistics in which it fails."""
    return f"no law found; the best one fails on {with_and(failed)}" if failed else best.words


def change_times(fit: FittedChain) -> list[Any]:
    """The changes in the history's terms. Within a period they are plain numbers or seconds."""
    history, changes = fit.observations.replays[0].history, fit.phases.changes
    if is_dated(history.times) and fit.period is None:
        moments = (np.datetime64(round(change * 1e6), "us") for change in changes)
        return [history.format_time(moment.astype(history.times.dtype)) for moment in moments]
    return [int(change) if change.is_integer() else change for change in changes]


def _phase_titles(fit: FittedChain) -> list[str]:
    changes = change_times(fit)
    if not changes:
        return [""]
    within = "" if fit.period is None else f" in each period of {fit.period:g}"
    spans = [f"before {changes[0]}", *(f"from {change}" for change in changes)]
    return [f"Phase {number} ({span}{within})" for number, span in enumerate(spans, 1)]


def verdict(fit: FittedChain) -> str:
    """The entropy rate if the data support one, and otherwise why not."""
    reason, rate = fit.stationarity.reason, fit.entropy_rate
    if rate is not None:
        return f"Stationary: {reason}. The model's entropy rate is {rate}."
    if fit.stationarity.is_supported:
        reason = "the history looks steady, but the fitted chain has no one stationary law"
    return (
        f"No stationary entropy rate: {reason}. Measured: {fit.bits_per_event:.3f} bits per event."
    )


def summary(fit: FittedChain) -> str:
    """The cost of the history, and the saving over Erdős-Rényi."""
    return (
        f"{fit.bits_per_event:.3f} bits per event over {fit.events:,} events. The chosen laws save "
        f"{fit.saved_bits:,.0f} bits ({fit.saved_bits / max(fit.events, 1):.3f} per event) over "
        "Erdős-Rényi."
    )


def as_text(fit: FittedChain, failures: Failures) -> str:
    """The rankings, the estimates and the verdict."""
    blocks = []
    for title, selection in zip(_phase_titles(fit), fit.phases.selections, strict=True):
        blocks += [title] * bool(title)
        blocks += [aligned(list(_ranking_rows(selection, failures)), "<>><")]
        blocks += [aligned(list(_estimate_rows(selection, failures)), "<>><")]
    return "\n\n".join([*filter(None, blocks), f"{summary(fit)}\n{verdict(fit)}"])


def _ranking_rows(selection: Selection, failures: Failures) -> Iterator[Sequence[str]]:
    yield "Laws, best first", "length", "saves", "(bits; the saving is over Erdős-Rényi or uniform)"
    for role, candidates in selection.rankings.items():
        failed = failures.get(role)
        yield (f"{SUBJECTS[role]}: {finding(candidates[0], failed)}" if failed else SUBJECTS[role],)
        baseline = selection.baselines.get(role)
        for each in candidates:
            if np.isfinite(each.bits):
                mark = "*" if each is candidates[0] and not failed else " "
                about = "" if each.is_exact else "~"
                saved = "" if baseline is None else f"{about}{round(baseline - each.length):,}"
                words = "" if failed else _ARTEFACT if each.is_artefact else each.words
                yield f"{mark} {each.name}", f"{about}{each.length:,.0f}", saved, words


def _estimate_rows(selection: Selection, failures: Failures) -> Iterator[Sequence[str]]:
    winners = {role: best for role, best in selection.winners.items() if role not in failures}
    if any(best.estimates for best in winners.values()):
        yield "Parameter", "estimate", "error", "95% interval"
    for role, best in winners.items():
        if len(best.estimates) > _MOST_ROWS_SHOWN:
            unobserved = sum(each.note == UNOBSERVED for each in best.estimates)
            counts = f"{len(best.estimates):,} values"
            counts += f", {unobserved:,} of them unobserved" if unobserved else ""
            yield role, "", "", f"{counts}: see --json, or .table"
        else:
            yield from (
                (f"{role}.{each.parameter}", *estimate_cells(each)) for each in best.estimates
            )


def estimate_cells(each: Estimated) -> tuple[str, str, str]:
    """The estimate, its error and its interval or note, to as many digits as they warrant."""
    if each.estimate is None or each.error is None or each.lower is None or each.upper is None:
        return "" if each.estimate is None else shown(each.estimate), "", each.note or ""
    leading = np.floor(np.log10(each.error or abs(each.upper) or 1.0))
    digits = int(np.clip(1 - leading, 0, 12))
    estimate, error, lower, upper = (
        f"{value:,.{digits}f}" for value in (each.estimate, each.error, each.lower, each.upper)
    )
    return estimate, error, f"{lower} to {upper}" + (f" ({each.note})" if each.note else "")


def as_html(fit: FittedChain, failures: Failures) -> str:
    """The laws, the notes and the estimates."""
    items = "".join(
        f"<li>{html.escape(line)}</li>" for line in (*sentences(fit, failures), *notes_on(fit))
    )
    heading = f"<p><b>Fit</b>: {html.escape(summary(fit))}</p>"
    table = fit.table.filter(~pl.col("role").is_in(list(failures)))
    return f"<div>{heading}<ul>{items}</ul>{table._repr_html_()}</div>"


def as_data(fit: FittedChain, failures: Failures) -> dict[str, Any]:
    """Everything, as lists and dictionaries."""
    rate, stationarity = fit.entropy_rate, fit.stationarity
    fails = pl.col("role").is_in(list(failures))
    plain = ("bits_per_event", "bits", "events", "description_length", "saved_bits")
    return {name: getattr(fit, name) for name in (*plain, "is_net_change", "period")} | {
        "laws": sentences(fit, failures),
        "changes": change_times(fit),
        "notes": notes_on(fit),
        "stationary": stationarity.is_supported,
        "growing": stationarity.is_growing,
        "stationarity": stationarity.reason,
        "entropy_rate": rate and {"value": rate.value, "lower": rate.lower, "upper": rate.upper},
        "failures": failures,
        "table": fit.table.with_columns(fails_check=fails).to_dicts(),
        "ranking": fit.ranking.with_columns(fails_check=fails).to_dicts(),
    }


def notes_on(fit: FittedChain) -> list[str]:
    """The notes, a sentence or two each."""
    observations, found = fit.observations, []
    history = observations.replays[0].history
    if history.has_contacts:
        lifetime = history.contact_lifetime
        lasting = "for ever" if lifetime == FOREVER else f"for {format_duration(lifetime)}"
        found.append(f"Contacts are edges that last {lasting}.")
        if (observations.kind == SAME).any() and not observations.multigraph:
            found[-1] += " Repeating a live one changes nothing, so which it was costs no bits."
    if fit.is_net_change:
        found.append(
            "This is a fit of net change: some steps hold several changes, which are taken in a "
            "shuffled order. Whatever was undone within a step is unseen."
        )
    if not observations.observed.all():
        found.append("The net change across each excluded stretch is not counted.")
    if fit.spec.budget.is_quick:
        found.append(
            "A quick fit: it tries fewer laws, and on a long history estimates them from a sample."
        )
    for selection in fit.phases.selections:
        if not fit.spec.budget.is_quick and _is_sampled(selection):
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


def _lacks_closure(fit: FittedChain, selection: Selection, role: str) -> bool:
    tried = {candidate.name for candidate in selection.rankings.get(role, ())}
    return bool(tried) and STANDARD in fit.spec.of(role) and not tried & CLOSURES.keys()


def _marks(selection: Selection) -> Iterator[str]:
    chain = selection.chain
    if not chain.is_markov:
        yield "not Markov in the graph: it remembers ages, or the nodes that left"
    if "attachment" in selection.rankings and "removal" not in selection.rankings:
        yield "not ergodic: no node ever leaves"
    if "attachment" not in selection.rankings:
        yield "silent on attachment: no new node had anyone to link to"
