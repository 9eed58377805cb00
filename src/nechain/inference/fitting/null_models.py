"""What pure chance would save over the uniform laws, given how a history was observed.

A chain chooses among all that is present, but the net change of a step cannot show every choice.
An edge that comes in a step cannot go in it, nor can a node; an edge to a new node is one of its
links, and never an edge step. And where nodes are seen only through their edges, as in contacts,
the first of two new nodes is there only because the second links to it. A law of age or degree can
save bits from these facts alone. So a law is chosen only if it also beats a uniform choice among
the candidates that were eligible.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from nechain.inference.fitting.candidates import Candidate, ranked
from nechain.inference.fitting.families import UNIFORM
from nechain.inference.fitting.observations import Observations
from nechain.models.chain.replay import Replay
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE
from nechain.support.arrays import Flags, Floats, Ints

# Nodes are seen only through their edges if this share of those that arrive without a link gets
# an edge in the same step.
_IMPLIED_SHARE = 0.9


@dataclass(frozen=True, eq=False)
class NullModel:
    """Uniform choices among the eligible candidates. Arrays are by transition."""

    observations: Observations

    @cached_property
    def is_introduction(self) -> Flags:
        """Whether a new node links to one that is new too, and seen only through its edges."""
        parts = self.observations.split(self._step)
        return np.concatenate([_introductions(replay, steps) for replay, steps in parts])

    def link_saving(self, transitions: Ints, links: Ints) -> float:
        """The bits saved on these arrivals' links, none of which is an introduction."""
        if not self.is_introduction.any():
            return 0.0
        sizes, eligible = self.observations.sizes[transitions], self._staying[transitions]
        log_factorials = np.cumsum(np.log2(np.arange(sizes.max(initial=0) + 1).clip(1)))
        every, some = (
            log_factorials[count] - log_factorials[count - links]
            for count in (sizes, np.maximum(eligible, links))
        )
        return float((every - some).sum())

    def removal_saving(self, transitions: Ints) -> float:
        """The bits saved on which nodes leave."""
        return _saving(self.observations.sizes[transitions], self._standing[transitions])

    def edge_removal_saving(self, transitions: Ints) -> float:
        """The bits saved on which edges go."""
        edges = self.observations.edges
        eligible = (edges - self._edges_gained) * self._share_of_pairs_staying
        return _saving(edges[transitions], eligible[transitions])

    def new_edge_bits(self, transitions: Ints) -> float:
        """The cost of these new edges, none a loop, if every eligible pair is equally likely."""
        observations = self.observations
        eligible = observations.pair_count(self._standing)
        if not observations.multigraph:
            links = self._so_far(observations.sent + observations.received)
            eligible -= observations.edges - links + self._so_far(observations.kind == REMOVE_EDGE)
        return float(np.log2((eligible * self._share_of_pairs_staying)[transitions].clip(1)).sum())

    @cached_property
    def _step(self) -> Ints:
        return np.cumsum(~self.observations.is_simultaneous) - 1

    def _so_far(self, counts: Ints | Flags) -> Ints:
        """The sum over the earlier transitions of the same step."""
        before = np.cumsum(counts) - counts
        earlier: Ints = before - before[~self.observations.is_simultaneous][self._step]
        return earlier

    @cached_property
    def _standing(self) -> Ints:
        """The nodes present that were there before the step."""
        return self.observations.sizes - self._so_far(self.observations.kind == ADD_NODE)

    @cached_property
    def _staying(self) -> Ints:
        """Those of them that are still there after it."""
        leaves = self.observations.kind == REMOVE_NODE
        in_step = np.bincount(self._step, leaves).astype(np.int64)[self._step]
        staying: Ints = self._standing - (in_step - self._so_far(leaves))
        return staying

    @property
    def _share_of_pairs_staying(self) -> Floats:
        pair_count = self.observations.pair_count
        share: Floats = pair_count(self._staying).clip(1) / pair_count(self._standing).clip(1)
        return share

    @property
    def _edges_gained(self) -> Ints:
        observations = self.observations
        return self._so_far(
            observations.sent + observations.received + (observations.kind == ADD_EDGE)
        )


def without_artefacts(ranking: list[Candidate], saving: float) -> list[Candidate]:
    """Put the uniform law first, unless another beats it by more than the null model does."""
    uniform = next((each for each in ranking if each.name == UNIFORM.name), None)
    if uniform is None or ranking[0].length < uniform.length - saving:
        return ranking
    return ranked([replace(each, is_artefact=each.length < uniform.length) for each in ranking])


def _saving(present: ArrayLike, eligible: ArrayLike) -> float:
    return float((np.log2(present) - np.log2(np.maximum(eligible, 1))).sum())


def _introductions(replay: Replay, steps: Ints) -> Flags:
    transitions, found = replay.transitions, np.zeros(len(steps), np.bool_)
    if not replay.is_net_change:
        return found
    counts, arrives = transitions.link_counts(), transitions.kind == ADD_NODE
    owners = np.repeat(np.arange(len(steps)), counts)
    # A key is a step and a node.
    keys = steps << 32 | transitions.first
    linked = steps[owners] << 32 | np.maximum(transitions.links, ~transitions.links)
    is_new = np.isin(linked, keys[arrives])
    with_edges = np.append(linked[is_new], keys[transitions.kind == ADD_EDGE])
    gets_an_edge = np.isin(keys[arrives & (counts == 0)], with_edges)
    if replay.history.has_contacts or (len(gets_an_edge) and gets_an_edge.mean() >= _IMPLIED_SHARE):
        found[owners[is_new]] = True
    return found
