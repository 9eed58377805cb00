"""The exact cost of a history under a chain, in bits."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from nechain.engine.channel import scoring
from nechain.history.history import History
from nechain.history.times import is_dated, to_series
from nechain.models.chain import laws
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.kernel.choice import MOST_SUMMED_LINKS
from nechain.models.chain.kernel.loop import DECIDE, MAKE, PART_NAMES
from nechain.models.chain.replay import Replay
from nechain.models.chain.runner import Runner
from nechain.models.chain.transitions import Transitions
from nechain.models.process import StepCosts
from nechain.models.score import Score, surprise_of_steps
from nechain.support.arrays import Flags, Floats
from nechain.support.errors import ModelError


def scoring_runner(
    model: ChainDefinition | PhasedDefinition, label_of: Callable[[int], Any]
) -> Runner:
    """A run that has yet to see its start graph, and that will only score."""
    return Runner(model.timeline.phases, label_of=label_of, only_scores=True)


def transition_bits(
    model: ChainDefinition | PhasedDefinition,
    replay: Replay,
    counted: Flags | None = None,
    parts: Floats | None = None,
    runner: Runner | None = None,
) -> Floats:
    """-log2 of each transition's probability; 0 for one that is not `counted`, which is quicker.

    `parts`, if given, gets a row for each transition with the columns PART_NAMES. A `runner`, if
    given, goes on from the transitions that it has seen.
    """
    history, timeline = replay.history, model.timeline
    if history.directed != model.directed:
        words = ("undirected", "directed")
        raise ModelError(
            f"the history is {words[history.directed]}, but the chain is {words[model.directed]}"
        )
    if history.multigraph > model.multigraph:
        raise ModelError("the history is a multigraph, but the chain is not")
    runner = runner or scoring_runner(model, lambda code: history.labels[code])
    runner.make(replay.opening)
    bits = np.empty(len(replay.transitions.kind))
    runner.observe(
        scoring(with_moments=parts is not None),
        replay.transitions,
        timeline.phase_at(replay.times) if timeline.changes else 0,
        uses=None if counted is None else counted * np.uint8(DECIDE) | np.uint8(MAKE),
        bits=bits,
        parts=parts,
    )
    return bits


def candidate_bits(chain: ChainDefinition, transitions: Transitions, made: Flags) -> Floats:
    """From an empty graph, apply the transitions that are `made`, and only cost the others."""
    bits, uses = np.empty(len(transitions.kind)), np.where(made, MAKE, DECIDE).astype(np.uint8)
    Runner([chain]).observe(scoring(), transitions, uses=uses, bits=bits)
    return bits


def _step_bits(replay: Replay, by_transition: Floats) -> Floats:
    return replay.by_step(
        by_transition - replay.order_bits if replay.is_net_change else by_transition
    )


class ChainScore(Score):
    """Bits for each step after the first, given the start graph. An impossible step costs inf.

    ``bits = step + node + links - order``. The parts are worked out when first asked for.
    """

    def __init__(
        self,
        model: ChainDefinition | PhasedDefinition,
        replay: Replay,
        bits: Floats,
        relabelling: Floats | None = None,
    ) -> None:
        self.model, self.replay, self.bits = model, replay, bits
        # For a score of relabelled graphs, the bits that were taken off those of the events.
        self.relabelling = relabelling

    @classmethod
    def of(cls, model: ChainDefinition | PhasedDefinition, replay: Replay) -> ChainScore:
        """Score a replay."""
        replay = replay.under(model.timeline)
        return cls(model, replay, _step_bits(replay, transition_bits(model, replay)))

    @classmethod
    def in_parts(
        cls, model: ChainDefinition | PhasedDefinition, replay: Replay, runner: Runner | None = None
    ) -> ChainScore:
        """The same, and its parts from the same pass. See `transition_bits` for `runner`."""
        replay = replay.under(model.timeline, runner.size if runner else 0)
        parts = np.zeros((len(replay.transitions.kind), len(PART_NAMES)))
        bits = transition_bits(model, replay, parts=parts, runner=runner)
        score = cls(model, replay, _step_bits(replay, bits))
        vars(score)["_parts"] = dict(zip(PART_NAMES, map(replay.by_step, parts.T), strict=True))
        return score

    @cached_property
    def history(self) -> History:  # type: ignore[override]
        """The history in net form."""
        return self.replay.history.net()

    @cached_property
    def surprise(self) -> StepCosts:  # type: ignore[override]
        """The parts in the form that all models share."""
        saved = self.order if self.relabelling is None else self.order + self.relabelling
        who, moments = self.step + self.node, (self.expected, self.variance)
        return surprise_of_steps(
            self.history.table, who=who, whom=self.links, saved=saved, moments=moments
        )

    @property
    def bits_per_event(self) -> float:
        """The total over the history's number of events."""
        return self.total / max(self.replay.history.events, 1)

    @property
    def is_exact(self) -> bool:
        """False if a step holds several transitions, or not all orders of links were summed.

        The first gives an estimate from one order, and the second an upper bound.
        """
        unsummed = any(
            isinstance(law, laws.BarabasiAlbert) and law.links > MOST_SUMMED_LINKS
            for phase in self.model.timeline.phases
            for law in phase.all_laws()
        )
        return not (unsummed or self.replay.is_net_change)

    @property
    def step(self) -> Floats:
        """The bits that say which kind of step it is."""
        return self._parts["step"]

    @property
    def node(self) -> Floats:
        """The bits that say which node leaves or returns."""
        return self._parts["node"]

    @property
    def links(self) -> Floats:
        """The bits that say which links a new node makes, or which edge comes or goes."""
        return self._parts["links"]

    @property
    def order(self) -> Floats:
        """The bits given back because the order of a step's transitions is not information."""
        return self.replay.by_step(self.replay.order_bits)

    @property
    def expected(self) -> Floats:
        """What each step was expected to cost: the entropies of its decisions, summed."""
        return self._parts["expected"] - self.order

    @property
    def variance(self) -> Floats:
        """The variance of ``bits - expected``, if the chain is right."""
        return self._parts["variance"]

    @property
    def when(self) -> Floats:
        """-log2 of the density of each wait, for a chain with a rate. It is not part of `bits`."""
        chain, replay = self.model.timeline.phases[0], self.replay
        if chain.rate is None:
            return np.zeros(len(self.bits))
        waits = np.diff(replay.times, prepend=replay.history.times[:1])
        waits = waits / np.timedelta64(1, "s") if is_dated(replay.times) else waits
        rates = chain.rate_at(replay.sizes)
        return replay.by_step(rates * waits / np.log(2) - np.log2(rates))

    def to_frame(self) -> pl.DataFrame:
        """A row for each step after the first."""
        history = self.replay.history
        names = ["bits", "step", "node", "links", "order", "expected"]
        names += ["relabelling"] * (self.relabelling is not None)
        times = to_series(history.times[1:], history.zoned)
        return pl.DataFrame({"time": times} | {name: getattr(self, name) for name in names})

    @cached_property
    def _parts(self) -> dict[str, Floats]:
        return self.in_parts(self.model, self.replay)._parts
