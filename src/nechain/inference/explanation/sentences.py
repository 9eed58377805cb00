"""One plain sentence for each mechanism.

Each contrast of a mechanism is fitted on top of the model without that mechanism. The one that
explains most is put into words, with its odds ratio when the other mechanisms are held equal.
"""

import math
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from nechain.history.history import History
from nechain.history.times import is_calendar, is_dated
from nechain.inference.explanation.attribution import Attribution, controls_for
from nechain.inference.explanation.contrasts import (
    RATIO,
    Contrast,
    choice_contrasts,
    hazard_contrasts,
    user_contrast,
)
from nechain.inference.explanation.logit import choice_bits, fit_logit
from nechain.inference.explanation.observations import RelationalObservations
from nechain.inference.explanation.rhythm import RHYTHM, Seasonality
from nechain.models.relational.covariates import GROUPS, Covariate
from nechain.models.relational.design import Coefficients, Design, single_term
from nechain.models.relational.dissolution import PERSISTENCE
from nechain.models.relational.statistics import Effect
from nechain.support.wording import sentence

_SAMPLED_CHOICES, _SAMPLED_PERIODS = 2000, 30_000
_LARGEST_RATIO, _NEXT_TO_NONE = 1000, 0.03
_CONTRAST = Effect("contrast", "")
_SUBJECTS = {
    "activity": "how much or how lately a node has acted",
    "popularity": "how much or how lately a node was chosen",
    "repetition": "a pair's own past",
    "reciprocity": "what went the other way",
    "closure": "having partners in common",
    GROUPS: "dividing the nodes into groups",
    PERSISTENCE: "a tie's age",
}


def present_sentences(
    observed: RelationalObservations,
    covariates: Sequence[Covariate],
    attribution: Attribution,
    present: Collection[str],
    seed: int,
) -> dict[str, str]:
    """A sentence for each mechanism that is present, from the submodel where it matters most."""
    best = {
        name: (-math.inf, sentence(f"{_subject(name)} helps to predict events")) for name in present
    }
    for part, whole in enumerate(observed.designs(covariates)):
        if observed.periods and part == len(observed.choices):
            design, rows = whole.sample(_SAMPLED_PERIODS, seed)
            contrasts = list(hazard_contrasts(observed.periods, rows, covariates))
            events = int(observed.periods.ended[rows[::2] // 2].sum())
        else:
            design, rows = whole.sample(_SAMPLED_CHOICES, seed)
            choices, events = observed.choices[part], len(design)
            contrasts = list(choice_contrasts(choices, rows, observed.scales, covariates))
            own = (term for term in design.terms if term.mechanism in observed.statistics)
            contrasts += [user_contrast(term.mechanism, term.values) for term in own]
        for name in design.mechanisms.intersection(present):
            controls = controls_for(name, present) - {name}
            usable = [each for each in contrasts if each.mechanism == name and each.values.any()]
            if usable:
                coefficients = attribution.nearest(part, controls)
                bits, words = _best_contrast(usable, design.restricted(controls), coefficients)
                best[name] = max(best[name], (bits / max(events, 1), words))
    return {name: words for name, (_, words) in best.items()}


def absent_sentence(mechanism: str, has_controls: bool) -> str:
    """What can be said of a mechanism that was not found."""
    if mechanism == RHYTHM:
        return "No daily or weekly rhythm shows in the later events."
    beyond = ", given the other mechanisms" if has_controls else ""
    return sentence(f"{_subject(mechanism)} does not clearly help to predict events{beyond}")


def rhythm_sentence(rhythms: Sequence[Seasonality], history: History) -> str:
    """The busiest and the quietest slot of each cycle."""
    has_calendar = is_calendar(history.times)
    is_utc = has_calendar and (history.zoned or not is_dated(history.times))
    clauses = []
    for rhythm in rhythms:
        names, factors = rhythm.cycle.slot_names, rhythm.factors
        busiest, quietest = int(np.nanargmax(factors)), int(np.nanargmin(factors))
        at, zone = ("at", " UTC" * is_utc) if rhythm.cycle.name == "daily" else ("on", "")
        idle, slots = int((factors < _NEXT_TO_NONE).sum()), "hours" if at == "at" else "days"
        trough = f"is lowest {at} {names[quietest]}"
        if idle > 1:
            trough = f"is next to none in {idle} of the {len(names)} {slots}"
        clauses.append(
            f"the {rhythm.cycle.name} rate peaks {at} {names[busiest]}{zone}, at "
            f"{_times(factors[busiest])} its mean, and {trough}"
        )
    reading = "" if has_calendar else "taking the times as seconds from the first event, "
    return sentence(reading + "; ".join(clauses))


def _subject(mechanism: str) -> str:
    return _SUBJECTS.get(mechanism, f"the {mechanism.replace('attribute:', 'attribute ', 1)}")


def _best_contrast(
    contrasts: Sequence[Contrast], controls: Design, start: Coefficients
) -> tuple[float, str]:
    """The bits that the best contrast saves, and its sentence."""
    coefficients = fit_logit(controls, start, tolerance=5.0).coefficients
    fixed = replace(controls, log_weights=controls.linear_predictor(coefficients), terms=[])
    bits = float(choice_bits(fixed, {}).sum())

    def gain(contrast: Contrast) -> float:
        design = replace(fixed, terms=[single_term(_CONTRAST, contrast.values)])
        fit = fit_logit(design, tolerance=1.0)
        return (bits - float(choice_bits(design, fit.coefficients).sum())) * contrast.preference

    best = max(contrasts, key=gain)
    # The controls have taken up part of the effect, which a joint fit takes back.
    joint = replace(controls, terms=[*controls.terms, single_term(_CONTRAST, best.values)])
    fitted = fit_logit(joint, coefficients, tolerance=1.0).coefficients
    saved = (bits - float(choice_bits(joint, fitted).sum())) * best.preference
    return saved, sentence(best.words.replace(RATIO, _times(math.exp(fitted[_CONTRAST]))))


def _times(ratio: float) -> str:
    """A ratio to two digits, within the range that a sample of choices can measure."""
    rounded = float(f"{ratio:.2g}")
    if not 1 / _LARGEST_RATIO <= rounded <= _LARGEST_RATIO:
        return (
            f"over {_LARGEST_RATIO:,} times" if ratio > 1 else f"under {1 / _LARGEST_RATIO:g} times"
        )
    return "twice" if rounded == 2 else f"{rounded:,g} times"
