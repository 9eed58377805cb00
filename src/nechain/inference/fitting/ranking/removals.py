"""Ranking the laws by which a node or an edge leaves."""

from nechain.inference.fitting.costs.searches import Search
from nechain.inference.fitting.ranking import choices
from nechain.inference.fitting.ranking.contest import Contest
from nechain.inference.fitting.ranking.task import Rankings, Task
from nechain.models.chain.moves import REMOVE_EDGE, REMOVE_NODE


def rank_removals(task: Task, role: str) -> Search[Rankings]:
    """Who leaves ("removal"), or which edge goes ("edge_removal")."""
    moves = task.moves(REMOVE_NODE if role == "removal" else REMOVE_EDGE)
    menu, options = task.menu(role), task.plan.of(role)
    menu.given(options)
    if not len(moves):
        return {}
    contest = Contest(role, task.picks(role, moves), task.plan)
    yield from choices.enter_all(contest, menu, options)
    yield from contest.settle()
    return {role: contest.ranking}
