"""Model selection by minimum description length (MDL): the best law for each role, as one chain.

The likelihood is a product over roles, so each role is ranked on its own.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nechain.inference.fitting import edge_laws, node_laws, schedules
from nechain.inference.fitting.candidates import Candidate
from nechain.inference.fitting.likelihood import SIDES, Replayer, Request, Search, frame
from nechain.inference.fitting.problem import ENDS, Problem, Rankings
from nechain.inference.fitting.size_limits import SizeLimits
from nechain.inference.fitting.specification import Specification
from nechain.models.chain import laws
from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.transitions import ADD_EDGE, REMOVE_EDGE, REMOVE_NODE
from nechain.support.arrays import Flags
from nechain.support.errors import ModelError

ROLES = (
    "schedule",
    "attachment",
    "links",
    "incoming",
    "incoming_links",
    "removal",
    "returning",
    "source",
    "target",
    "loops",
    "edge_removal",
)


@dataclass(frozen=True, eq=False)
class Selection:
    """`baselines` holds, for each role that has one, the description length of the paper's law."""

    counted: Flags
    rankings: Rankings
    baselines: dict[str, float]
    chain: ChainDefinition

    @property
    def winners(self) -> dict[str, Candidate]:
        """The best candidate for each role."""
        return {role: ranking[0] for role, ranking in self.rankings.items()}

    @property
    def model_bits(self) -> float:
        """The cost of describing the chain. An attachment's includes that of its count."""
        counts = node_laws.COUNT_ROLES.values()
        return sum(best.model_bits for role, best in self.winners.items() if role not in counts)

    @property
    def length(self) -> float:
        """The description length, given the order. Source and target each hold an edge's bits."""
        repeated = (*node_laws.COUNT_ROLES.values(), "source")
        bits = sum(best.bits for role, best in self.winners.items() if role not in repeated)
        return bits + self.model_bits

    @property
    def saved_bits(self) -> float:
        """How much shorter the description is than under independent links and uniform choices."""
        winners = self.winners
        saved = sum(
            length - winners[role].length
            for role, length in self.baselines.items()
            if role != "source"
        )
        return saved - (winners["source"].model_bits if "source" in winners else 0.0)


def select(
    replayer: Replayer, counted: Flags, spec: Specification, limits: SizeLimits
) -> Selection:
    """Rank each role's laws on the counted transitions."""
    problem = Problem(replayer.observations, counted, spec)
    sides = SIDES[: 1 + problem.observations.directed]
    searches = [
        _rank_steps(problem, limits),
        *(node_laws.rank_attachments(problem, side) for side in sides),
        node_laws.rank_removals(problem, "removal"),
        node_laws.rank_returns(problem),
        edge_laws.rank_new_edges(problem),
        node_laws.rank_removals(problem, "edge_removal"),
    ]
    found = {role: each for part in replayer.run(searches) for role, each in part.items()}
    rankings = {role: found[role] for role in ROLES if role in found}
    for role, (best, *_) in rankings.items():
        if not np.isfinite(best.bits):
            raise ModelError(f"the history is impossible under every law tried for {role}")
    compared = [role for role in (*SIDES, "removal", "target", "edge_removal") if role in rankings]
    lengths = replayer.run([_baseline(problem, role, rankings) for role in compared])
    baselines = dict(zip(compared, lengths, strict=True))
    return Selection(counted, rankings, baselines, _chain(problem, rankings))


def _rank_steps(problem: Problem, limits: SizeLimits) -> Search[Rankings]:
    rankings = yield from node_laws.rank_loops(problem)
    loops = rankings["loops"][0].law if rankings else 0.0
    return rankings | (yield from schedules.rank_schedules(problem, limits, loops))


def _baseline(problem: Problem, role: str, rankings: Rankings) -> Search[float]:
    name = "independent" if role in SIDES else "uniform"
    for candidate in rankings[role]:
        if candidate.name == name and role != "target":
            return candidate.length
    if role in SIDES:
        return (yield from node_laws.independent_length(problem, role))
    kinds = {"removal": REMOVE_NODE, "target": ADD_EDGE, "edge_removal": REMOVE_EDGE}
    transitions = problem.transitions(kinds[role])
    request = Request(
        role, laws.Uniform(), transitions[~problem.observations.is_loop[transitions]], summed=True
    )
    if role == "target":
        request = request._replace(role="new_edge", law=laws.NewEdge())
    [bits] = yield [request]
    return float(bits[0])


def _chain(problem: Problem, rankings: Rankings) -> ChainDefinition:
    chosen: dict[str, Any] = {role: ranking[0].law for role, ranking in rankings.items()}
    for role in node_laws.COUNT_ROLES.values():
        chosen.pop(role, None)
    new_edge = {part: chosen.pop(part) for part in (*ENDS, "loops") if part in chosen}
    chosen.setdefault("attachment", laws.Independent(0.5))
    return frame(problem.observations, new_edge=laws.NewEdge(**new_edge), **chosen)
