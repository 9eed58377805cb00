"""Statistics of a target that a twin needs beyond those of `explain`, derived from the same row.

An explanation is judged on all events, most of which repeat a pair. A twin is also judged on its
aggregate graph, which only new pairs shape, so these get coefficients of their own. Its triangles
in a short window depend on how lately two nodes had a partner in common, so that is taken at
several more scales.
"""

import math
from itertools import groupby

import numpy as np

from nechain.engine.jit import inline, kernel
from nechain.models.relational.choices import Choices
from nechain.models.relational.design import BASELINE, Term
from nechain.models.relational.sequence import Structure
from nechain.models.relational.statistics import (
    COMMON,
    COMMON_LATELY,
    COMMON_NOW,
    COUNT,
    HAS_MET,
    NODE_WIDTH,
    RECENCY,
    REVERSE,
    WIDTH,
    Effect,
    Row,
    target_effects,
)
from nechain.support.arrays import Ints

# The statistic log(1 + x) at each of these places is taken again as log(1 + factor * x).
_RESCALED = ((COMMON_NOW, 16), (COMMON_NOW, 256), (COMMON_NOW, 4096), (COMMON_LATELY, 16))
# The statistics at these places are taken again, times 1 for a new pair and 0 for any other.
_FOR_NEW_PAIRS = (
    *range(NODE_WIDTH),
    *range(COMMON, COMMON_NOW + 1),
    *range(WIDTH, WIDTH + len(_RESCALED)),
    *range(REVERSE, REVERSE + RECENCY + 4),
)
_FIRST_FOR_NEW = WIDTH + len(_RESCALED)
# Whether a new pair makes its reverse mutual.
MAKES_MUTUAL = _FIRST_FOR_NEW + len(_FOR_NEW_PAIRS)
EXTENDED_WIDTH = MAKES_MUTUAL + 1


def rescaled_place(place: int, factor: int) -> int:
    """Where an extended row has a statistic at another scale."""
    return WIDTH + _RESCALED.index((place, factor))


def new_pair_place(place: int) -> int:
    """Where an extended row has a statistic for new pairs only."""
    return _FIRST_FOR_NEW + _FOR_NEW_PAIRS.index(place)


def extended_effects(structure: Structure) -> dict[int, Effect]:
    """A target's effects by their places in an extended row: those of `explain`, and the rest."""
    effects = target_effects(structure)
    for place, factor in _RESCALED:
        mechanism, name = effects[place]
        effects[rescaled_place(place, factor)] = Effect(mechanism, f"{name} times {factor}")
    for place in _FOR_NEW_PAIRS:
        if place in effects:
            mechanism, name = effects[place]
            effects[new_pair_place(place)] = Effect(mechanism, f"{name}, extra for a new pair")
    if REVERSE in effects:
        effects[MAKES_MUTUAL] = Effect("reciprocity", "new pair has a reverse")
    return effects


def derived_terms(choices: Choices) -> list[Term]:
    """The terms of the derived statistics for some choices of targets."""
    every, values = extended_effects(choices.sequence.structure), choices.risk_sets.values
    places = [place for place in every if place >= WIDTH]
    table, row = np.zeros((len(values), len(places)), np.float32), np.zeros(EXTENDED_WIDTH, "f4")
    _tabulate(values, np.array([*choices.effects]), np.array(places), row, table)
    terms, first = [], 0
    for (_, is_for_new), run in groupby(
        places, lambda place: (every[place].mechanism, place >= _FIRST_FOR_NEW)
    ):
        effects = [every[place] for place in run]
        columns = table[:, first : first + len(effects)]
        terms.append(Term(effects, columns, requires="repetition" if is_for_new else BASELINE))
        first += len(effects)
    return terms


@inline
def derive(row: Row) -> None:
    """Write the derived statistics after the first WIDTH places of a target's row."""
    for index, (place, factor) in enumerate(_RESCALED):
        row[WIDTH + index] = math.log(1.0 + factor * math.expm1(row[place])) if row[place] else 0.0
    is_new = np.float32(1.0) - row[HAS_MET]
    for index, place in enumerate(_FOR_NEW_PAIRS):
        row[_FIRST_FOR_NEW + index] = is_new * row[place]
    row[MAKES_MUTUAL] = is_new * (row[REVERSE + COUNT] > 0)


@kernel
def _tabulate(values: Row, places: Ints, derived_places: Ints, row: Row, table: Row) -> None:
    for index in range(len(values)):
        for column in range(len(places)):
            row[places[column]] = values[index, column]
        derive(row)
        for column in range(len(derived_places)):
            table[index, column] = row[derived_places[column]]
