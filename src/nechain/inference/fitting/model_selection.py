"""One chain for some moves: the best law for each role, put together."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from nechain.inference.fitting import edge_laws, node_laws, schedules
from nechain.inference.fitting.candidates import Candidate
from nechain.inference.fitting.likelihood import SIDES, Replayer, Request, Search, frame
from nechain.inference.fitting.options import Plan
from nechain.inference.fitting.stationarity import SizeLimits
from nechain.inference.fitting.task import ENDS, Rankings, Task
from nechain.models.chain import laws
from nechain.models.chain.definition import Definition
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
    chain: Definition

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
        """The description length of the moves in their order. Both ends hold an edge's bits."""
        repeated = (*node_laws.COUNT_ROLES.values(), "source")
        bits = sum(best.bits for role, best in self.winners.items() if role not in repeated)
        return bits + self.model_bits

    @property
    def saved_bits(self) -> float:
        """How much shorter the description is than under independent links and uniform picks."""
        winners = self.winners
        saved = sum(
            length - winners[role].length
            for role, length in self.baselines.items()
            if role != "source"
        )
        return saved - (winners["source"].model_bits if "source" in winners else 0.0)


def select(replayer: Replayer, counted: Flags, plan: Plan, limits: SizeLimits) -> Selection:
    """Rank each role's laws on the counted moves."""
    task = Task(replayer.evidence, counted, plan)
    sides = SIDES[: 1 + task.evidence.directed]
    searches = [
        _rank_steps(task, limits),
        *(node_laws.rank_attachments(task, side) for side in sides),
        node_laws.rank_removals(task, "removal"),
        node_laws.rank_returns(task),
        edge_laws.rank_new_edges(task),
        node_laws.rank_removals(task, "edge_removal"),
    ]
    found = {role: each for part in replayer.run(searches) for role, each in part.items()}
    rankings = {role: found[role] for role in ROLES if role in found}
    for role, (best, *_) in rankings.items():
        if not np.isfinite(best.bits):
            raise ModelError(f"the history is impossible under every law tried for {role}")
    compared = [role for role in (*SIDES, "removal", "target", "edge_removal") if role in rankings]
    lengths = replayer.run([_baseline(task, role, rankings) for role in compared])
    baselines = dict(zip(compared, lengths, strict=True))
    return Selection(counted, rankings, baselines, _chain(task, rankings))


def _rank_steps(task: Task, limits: SizeLimits) -> Search[Rankings]:
    rankings = yield from node_laws.rank_loops(task)
    loops = rankings["loops"][0].law if rankings else 0.0
    return rankings | (yield from schedules.rank_schedules(task, limits, loops))


def _baseline(task: Task, role: str, rankings: Rankings) -> Search[float]:
    name = "independent" if role in SIDES else "uniform"
    for candidate in rankings[role]:
        if candidate.name == name and role != "target":
            return candidate.length
    if role in SIDES:
        return (yield from node_laws.independent_length(task, role))
    kinds = {"removal": REMOVE_NODE, "target": ADD_EDGE, "edge_removal": REMOVE_EDGE}
    transitions = task.transitions(kinds[role])
    request = Request(
        role, laws.Uniform(), transitions[~task.evidence.is_loop[transitions]], summed=True
    )
    if role == "target":
        request = request._replace(role="new_edge", law=laws.NewEdge())
    [bits] = yield [request]
    return float(bits[0])


def _chain(task: Task, rankings: Rankings) -> Definition:
    chosen: dict[str, Any] = {role: ranking[0].law for role, ranking in rankings.items()}
    for role in node_laws.COUNT_ROLES.values():
        chosen.pop(role, None)
    new_edge = {part: chosen.pop(part) for part in (*ENDS, "loops") if part in chosen}
    chosen.setdefault("attachment", laws.Independent(0.5))
    return frame(task.evidence, new_edge=laws.NewEdge(**new_edge), **chosen)
