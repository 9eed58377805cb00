"""Simple contrasts that can stand for a mechanism in a sentence.

A mechanism has many coefficients, and none can be read alone. A contrast, such as "the target
wrote to the source in the last hour", has just one, whose exponential is an odds ratio.
"""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from nechain.history.times import is_calendar
from nechain.models.relational import statistics as places
from nechain.models.relational.choices import Choices
from nechain.models.relational.covariates import GROUPS, Covariate
from nechain.models.relational.dissolution import PERSISTENCE, Periods
from nechain.support.arrays import Codes, Floats, Ints

# Where a contrast's words take its odds ratio, as in "3.2 times".
RATIO = "\0"
_AS_LIKELY = f"is {RATIO} as likely"
_ROUND_DURATIONS = {
    "second": 1,
    "ten seconds": 10,
    "minute": 60,
    "ten minutes": 600,
    "hour": 3600,
    "six hours": 21_600,
    "day": 86_400,
    "week": 604_800,
    "month": 2_629_800,
    "year": 31_557_600,
    "ten years": 315_576_000,
}
_NAMED_LEVELS = 4

# For each end: a statistic's place, the form of its contrast, and the words. "recent" asks whether
# a counter's last event was within a round time, "doubling" takes a log count to base 2, and
# "any" asks whether a count is above a quarter.
_CONTRASTS = {
    "source": [
        (places.SENT, "recent", "a node that was active {when} {is_as} to {act} as any other"),
        (places.SENT, "doubling", "a node with twice as many past {event}s {is_as} to {act}"),
        (places.RECEIVED, "recent", "a node that was chosen {when} {is_as} to {act} as any other"),
    ],
    "target": [
        (places.SENT, "recent", "a node that was active {when} {is_as} to be chosen as any other"),
        (places.SENT, "doubling", "a node that has acted twice as often {is_as} to be chosen"),
        (places.RECEIVED, "recent", "a node chosen {when} {is_as} to be chosen next as any other"),
        (places.RECEIVED, "doubling", "a node chosen twice as often {is_as} to be chosen next"),
        (places.LIVE_TIES, "doubling", "a node with twice as many live ties {is_as} to be chosen"),
        (places.FORWARD, "any", "a pair with an earlier {event} {is_as} {next} as a new pair"),
        (places.FORWARD, "recent", "a pair with a {event} {when} {is_as} {next} as any other"),
        (places.FORWARD, "doubling", "a pair with twice as many past {event}s {is_as} {next}"),
        (places.REVERSE, "recent", "a reply to a {event} made {when} {is_as} as any other {event}"),
        (places.REVERSE, "any", "a reply to any earlier {event} {is_as} as any other {event}"),
        (places.COMMON, "any", "a pair with a {path} {is_as} {next} as a pair with none"),
        (places.COMMON, "doubling", "a pair with twice as many {path}s {is_as} {next}"),
        (places.COMMON_LATELY, "any", "a pair with a recent {path} {is_as} {next} as any other"),
        (places.COMMON_NOW, "any", "a pair with a current {path} {is_as} {next} as any other"),
    ],
}


class Contrast(NamedTuple):
    """A number for each row of a design, and what a rise of 1 in it means."""

    mechanism: str
    values: np.ndarray
    words: str
    # What its gain is multiplied by, so that the plainer of two contrasts wins a close call.
    preference: float = 1.0


def choice_contrasts(
    choices: Choices, rows: Ints, scales: Floats, covariates: Sequence[Covariate]
) -> Iterator[Contrast]:
    """The contrasts of the choice of a source or of a target, on some of its rows."""
    structure = choices.sequence.structure
    event = "tie" if structure.lasting else "contact"
    phrases = {
        "event": event,
        "is_as": _AS_LIKELY,
        "act": "form a tie" if structure.lasting else "make the next contact",
        "next": f"to have the next {event}",
        "path": "three-step path" if structure.bipartite else "common partner",
    }
    windows = _windows(scales, is_calendar(choices.sequence.history_times))
    for place, form, words in _CONTRASTS[choices.end]:
        if place not in choices.effects:
            continue
        mechanism = choices.effects[place].mechanism
        if form == "recent":
            longest = choices.statistic(place + places.RECENCY + len(scales) - 1)[rows]
            ages = places.age_of(longest, scales)
            for when, window in windows.items():
                # The margin covers the rounding of an age that is exactly the window.
                yield Contrast(
                    mechanism, ages <= 1.001 * window, words.format(when=when, **phrases)
                )
        else:
            log_counts = choices.statistic(place)[rows]
            values = log_counts > math.log(1.25) if form == "any" else log_counts / math.log(2)
            yield Contrast(mechanism, values, words.format(**phrases))

    nodes, sources = choices.risk_sets.nodes[rows], choices.sources()[rows]
    for covariate in covariates:
        if choices.end == "source":
            yield from _level_contrasts(covariate, nodes, phrases["act"])
        else:
            yield from _level_contrasts(covariate, nodes, "be chosen")
            yield from _pair_contrasts(covariate, sources, nodes, f"a {event}", _AS_LIKELY)


def hazard_contrasts(
    periods: Periods, rows: Ints, covariates: Sequence[Covariate]
) -> Iterator[Contrast]:
    """The contrasts of the end of a tie, on some rows of its design."""
    odds = f"has {RATIO} the odds of ending at any moment"
    contrasts = [
        Contrast(PERSISTENCE, np.log2(periods.ages), f"a tie that is twice as old {odds}"),
        Contrast(PERSISTENCE, periods.ages == 1, f"a tie that has just formed {odds} as others"),
        Contrast("repetition", periods.earlier_ties > 0, f"a pair's later tie {odds} as its first"),
    ]
    for covariate in covariates:
        contrasts += _pair_contrasts(covariate, periods.sources, periods.targets, "a tie", odds)
    for contrast in contrasts:
        yield contrast._replace(values=periods.on_ending_rows(contrast.values)[rows])


def user_contrast(name: str, values: np.ndarray) -> Contrast:
    """The contrast of a user's statistic."""
    step = _round_number(float(values.std()) or 1.0)
    words = f"a target {_AS_LIKELY} to be chosen when its {name} is higher by {step:g}"
    return Contrast(name, values.ravel() / step, words)


def _level_contrasts(covariate: Covariate, nodes: Codes, verb: str) -> Iterator[Contrast]:
    mechanism, name = covariate.mechanism, covariate.name
    if covariate.numbers is not None:
        step = _round_number(float(np.nanstd(covariate.numbers)))
        words = f"a node whose {name} is higher by {step:g} {_AS_LIKELY} to {verb}"
        yield Contrast(mechanism, np.nan_to_num(covariate.numbers[nodes]) / step, words)
        return
    for level, level_name in enumerate(covariate.level_names[:_NAMED_LEVELS]):
        which = f"in group {level_name}" if mechanism == GROUPS else f"whose {name} is {level_name}"
        words = f"a node {which} {_AS_LIKELY} to {verb} as any other"
        yield Contrast(mechanism, covariate.levels[nodes] == level, words)


def _pair_contrasts(
    covariate: Covariate, sources: Codes, targets: Codes, subject: str, verb: str
) -> Iterator[Contrast]:
    mechanism, name = covariate.mechanism, covariate.name
    if covariate.numbers is not None:
        step = _round_number(float(np.nanstd(covariate.numbers)))
        difference = np.nan_to_num(np.abs(covariate.numbers[sources] - covariate.numbers[targets]))
        words = f"{subject} {verb} for each {step:g} by which its nodes differ in {name}"
        yield Contrast(mechanism, difference / step, words, preference=2.0)
    is_same = covariate.levels[sources] == covariate.levels[targets]
    words = f"{subject} between nodes of the same {name} {verb} as one between others"
    yield Contrast(mechanism, is_same, words, preference=2.0)


def _windows(scales: Floats, has_calendar: bool) -> dict[str, float]:
    """Round lengths of time near the three shorter time scales, by their words."""
    if not has_calendar:
        lengths = map(_round_number, scales[:-1])
        return {f"at most {length:g} time units ago": length for length in lengths}
    names = [
        min(_ROUND_DURATIONS, key=lambda name: abs(math.log(_ROUND_DURATIONS[name] / scale)))
        for scale in scales[:-1]
    ]
    return {f"in the last {name}": _ROUND_DURATIONS[name] for name in names}


def _round_number(value: float) -> float:
    return float(f"{value:.1g}")
