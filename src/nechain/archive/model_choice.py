"""The choice of a model for a history whose caller named none.

A history that looks like an Erdős-Rényi chain's, such as a simulation read from a file, gets such a
chain, estimated from counts alone. A full fit would find better laws, but not the same ones to the
last bit on every processor, and an archive's bytes must not depend on the processor.
"""

import numpy as np

from nechain.archive.blocks.block import Section, encode_block
from nechain.archive.blocks.codecs import Chain, Model
from nechain.archive.blocks.sections import between
from nechain.history.events import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE
from nechain.history.history import History
from nechain.models.adaptive.counting import Counting
from nechain.models.adaptive.model import Adaptive
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.laws import Independent
from nechain.models.chain.schedule import Schedule
from nechain.models.chain.simulated import Simulated
from nechain.support.arrays import Floats, Ints

_SAMPLE_STEPS = 5000
_LEAST_STEPS = 200
# Past this size, one pair of rates for all sizes costs less than a table.
_LARGEST_TABLE = 64
# Estimated probabilities are multiples of 1 / _DENOMINATOR, so that they are short decimals.
_DENOMINATOR = 10_000


def own_chain(history: History) -> Chain | None:
    """The chain that made a history, if it is known and can be stored."""
    content = history.content
    if isinstance(content, Simulated) and not content.model.calls_python:
        return content.model
    return None


def default_model(history: History, *, fast: bool) -> Model:
    """The adaptive model for a history of which nothing is known."""
    if not fast:
        return Adaptive()
    return Counting() if history.table.only_contacts() else Adaptive.fast()


def best_on_sample(history: History, default: Model) -> Model:
    """An estimated chain if it codes the first steps in fewer bytes (MDL), or else the default."""
    estimate = _estimated_chain(history)
    if estimate is None:
        return default
    sample = Section(between(history, 0, min(_SAMPLE_STEPS, len(history.times))))
    candidates: list[Model] = [estimate, default]
    return min(candidates, key=lambda model: len(encode_block(sample, model)))


def _estimated_chain(history: History) -> ChainDefinition | None:
    """A chain, if each step after the first adds or removes one node, or changes nothing."""
    if history.directed or history.multigraph or len(history.times) < _LEAST_STEPS:
        return None
    table = history.net().table
    if table.event.max(initial=0) >= REMOVE_EDGE:
        return None
    steps = table.row_steps()
    added, removed, links = (
        np.bincount(steps[table.event == event], minlength=table.step_count)
        for event in (ADD_NODE, REMOVE_NODE, ADD_EDGE)
    )
    sizes = np.cumsum(added - removed)
    before, added, removed, links = sizes[:-1], added[1:], removed[1:], links[1:]
    if sizes.min() < 1 or sizes.max() < 2 or (added + removed).max() > 1 or links[added == 0].any():
        return None
    q = float(f"{(int(links.sum()) + 0.5) / (int(before[added > 0].sum()) + 1):.4g}")
    if q >= 1:
        return None
    return ChainDefinition(_schedule(before, added, removed, int(sizes.max())), Independent(q))


def _schedule(before: Ints, added: Ints, removed: Ints, largest: int) -> Schedule:
    if largest > _LARGEST_TABLE:
        pooled = np.zeros_like(before)
        add, remove = (float(_probabilities(pooled, made, 1)[0]) for made in (added, removed))
        return Schedule.of_size(largest, add, remove)
    adds, removes = (_probabilities(before - 1, made, largest) for made in (added, removed))
    adds[-1] = removes[0] = 0
    return Schedule(adds.tolist(), removes.tolist())


def _probabilities(groups: Ints, transitions: Ints, count: int) -> Floats:
    """For each group of n steps, k of which made the transition, about (k + 1/2) / (n + 3/2).

    This is the Krichevsky-Trofimov estimate for three outcomes, rounded so that none is zero.
    """
    made = np.bincount(groups[transitions > 0], minlength=count)
    parts = (_DENOMINATOR - 3) * (2 * made + 1) // (2 * np.bincount(groups, minlength=count) + 3)
    probabilities: Floats = (parts + 1) / _DENOMINATOR
    return probabilities
