"""Calibrate a few coefficients by the method of simulated moments.

Maximum likelihood makes each statistic right on average given the real past. A twin builds on its
own past, so any small shortfall in repetition or closure compounds. Robbins and Monro's stochastic
approximation corrects that within one trial draw. After each run of interactions,

    b <- b + gain * inverse(I) * (mean statistics of the real targets - those of the drawn ones),

where I is the Fisher information of one choice. The result is the mean of b over the draw.
"""

from dataclasses import dataclass

import numpy as np

from nechain.inference.explanation.logit import LogitFit
from nechain.inference.surrogates.derived import (
    MAKES_MUTUAL,
    extended_effects,
    new_pair_place,
    rescaled_place,
)
from nechain.inference.surrogates.kernel import Drawing
from nechain.models.relational.choices import Choices
from nechain.models.relational.design import Design
from nechain.models.relational.sequence import SCALE_COUNT
from nechain.models.relational.statistics import (
    COMMON,
    COMMON_NOW,
    FORWARD,
    HAS_MET,
    RECENCY,
    REVERSE,
    Effect,
)
from nechain.support.arrays import Floats, Ints

# A counter's rate at the longer of its two time scales.
_SLOW_RATE = RECENCY + SCALE_COUNT + 1
_PLACES = (
    FORWARD + RECENCY + 1,
    FORWARD + _SLOW_RATE,
    rescaled_place(COMMON_NOW, 16),
    new_pair_place(rescaled_place(COMMON_NOW, 256)),
    COMMON,
    new_pair_place(COMMON),
    REVERSE + RECENCY + 1,
    MAKES_MUTUAL,
    HAS_MET,
)
_RUNS, _SHORTEST_RUN, _MOST_DRAWN = 256, 200, 60_000
_GAIN, _BURN_IN = 0.2, 0.2
# Added to the information, so that a statistic that hardly varies takes no great step.
_RIDGE = 0.01


@dataclass(frozen=True)
class Moments:
    """The calibrated statistics of the targets that some real interactions chose."""

    effects: dict[int, Effect]
    interactions: Ints
    values: Floats
    information: Floats

    @classmethod
    def of(cls, choices: Choices, design: Design, fit: LogitFit) -> Moments:
        """The moments of some choices of targets, from their design and its fit."""
        known = extended_effects(choices.sequence.structure)
        effects = {place: known[place] for place in _PLACES if known.get(place) in fit.effects}
        chosen = {
            effect: term.values[design.offsets[:-1], column]
            for term in design.terms
            for column, effect in enumerate(term.effects)
            if effect in effects.values()
        }
        indexes = np.array([fit.effects.index(effect) for effect in effects.values()], np.int64)
        return cls(
            effects,
            np.searchsorted(choices.sequence.interactions(), choices.risk_sets.positions),
            np.array([chosen[effect] for effect in effects.values()], np.float64).T,
            fit.information[np.ix_(indexes, indexes)] / max(len(design), 1),
        )


def calibrated(drawing: Drawing, moments: Moments) -> dict[Effect, float]:
    """Run a trial draw of the original's template, and return the calibrated coefficients."""
    if not moments.effects:
        return {}
    places, coefficients = list(moments.effects), drawing.odds.target
    count = min(drawing.interactions, _MOST_DRAWN)
    run = max(count // _RUNS, _SHORTEST_RUN)
    steps = _GAIN * np.linalg.inv(moments.information + _RIDGE * np.eye(len(places)))
    path = [coefficients[places]]
    for stop in range(run, count + 1, run):
        drawn = drawing.advance(stop)[places]
        real = moments.values[slice(*np.searchsorted(moments.interactions, [stop - run, stop]))]
        if len(real) and np.isfinite(drawn).all():
            coefficients[places] += steps @ (real.mean(axis=0) - drawn)
        path.append(coefficients[places])
    means = np.mean(path[int(_BURN_IN * len(path)) :], axis=0)
    return dict(zip(moments.effects.values(), means.tolist(), strict=True))
