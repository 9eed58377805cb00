"""Ranking the laws for the two ends of an added edge.

In a directed history the ends are separate choices. In an undirected one either end may have been
the source, so each end's law is ranked given the other's, and the winners are fitted together.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from nechain.inference.fitting import choices
from nechain.inference.fitting.candidates import Candidate, Slopes, ranked, shown
from nechain.inference.fitting.contest import Contest
from nechain.inference.fitting.families import UNIFORM
from nechain.inference.fitting.parameters import Family
from nechain.inference.fitting.roles import Rankings, Task
from nechain.inference.fitting.searches import Search
from nechain.models.chain import laws
from nechain.models.chain.moves import ADD_EDGE
from nechain.support.arrays import Ints

ENDS = ("source", "target")


def rank_new_edges(task: Task) -> Search[Rankings]:
    """The laws for an added edge's source and target. Both rankings' bits are for whole edges."""
    moves = task.moves(ADD_EDGE)
    moves = moves[~task.evidence.is_loop[moves]]
    for end in ENDS:
        task.menu(end).given(task.plan.of(end))
    if not len(moves):
        return {}
    search = _directed if task.evidence.directed else _undirected
    sources, targets = yield from search(task, moves)
    # Each end was ranked given some law for the other. Put both on the footing of the winners.
    shift = targets[0].bits - sources[0].bits
    return {
        "source": [replace(each, bits=each.bits + shift) for each in sources],
        "target": targets,
    }


def _contest(task: Task, moves: Ints, end: str, other: Any) -> Contest:
    def wrap(law: Any) -> laws.NewEdge:
        return laws.NewEdge(law, other) if end == "source" else laws.NewEdge(other, law)

    return Contest(end, moves, np.ones_like(moves), task.plan, lane="new_edge", wrap=wrap)


def _directed(task: Task, moves: Ints) -> Search[tuple[list[Candidate], list[Candidate]]]:
    rankings: list[list[Candidate]] = []
    other = laws.Uniform()
    for end in ENDS:
        contest = _contest(task, moves, end, other)
        yield from choices.enter_all(contest, task.menu(end), task.plan.of(end))
        yield from contest.settle()
        rankings.append(contest.ranking)
        other = contest.ranking[0].law
    return rankings[0], rankings[1]


def _undirected(task: Task, moves: Ints) -> Search[tuple[list[Candidate], list[Candidate]]]:
    plan, menu = task.plan, task.menu("target")
    first = _contest(task, moves, "target", laws.Uniform())
    yield from choices.enter_singles(first, menu, plan.of("target"))
    sources = _contest(task, moves, "source", first.ranking[0].law)
    yield from choices.enter_singles(sources, task.menu("source"), plan.of("source"))
    source = sources.ranking[0]
    targets = first
    if source.name != UNIFORM.name:
        targets = _contest(task, moves, "target", source.law)
        yield from targets.enter(map(first.fitted, first.families))
    yield from choices.enter_all(targets, menu, plan.of("target"))
    if source.name == UNIFORM.name:
        yield from targets.settle()
        return sources.ranking, targets.ranking
    target = targets.ranking[0]
    # The source's law may only have made up for a poor first guess at the target's.
    rivals = [name for name in (source.name, UNIFORM.name) if name in sources.families]
    both = Contest("new_edge", moves, np.ones_like(moves), plan)
    yield from both.enter(
        _paired(sources.fitted(name), targets.fitted(target.name)) for name in rivals
    )
    yield from both.settle()
    best = both.ranking[0]
    if best.name == UNIFORM.name:
        yield from choices.enter_all(first, menu, plan.of("target"))
        yield from first.settle()
        loser = replace(
            source,
            bits=sources.results[UNIFORM.name].bits + both.results[source.name].bits - best.bits,
        )
        return _refitted(sources, {source.name: loser}), first.ranking
    gain = target.bits - best.bits
    return (
        [_one_end(best, sources, "source", source.bits), *sources.ranking[1:]],
        [_one_end(best, targets, "target", target.bits - gain), *targets.ranking[1:]],
    )


def _refitted(sources: Contest, changed: dict[str, Candidate]) -> list[Candidate]:
    """The uniform source, and those that were refitted with the final target."""
    return ranked([sources.results[UNIFORM.name], *changed.values()])


def _paired(source: Family, target: Family) -> Family:
    """Both ends as one family, named after the source."""
    ends = dict(zip(ENDS, (source, target), strict=True))

    def law(**values: float) -> laws.NewEdge:
        return laws.NewEdge(
            *(
                family.law(**{name: values[f"{end}.{name}"] for name in family.free})
                for end, family in ends.items()
            )
        )

    parameters = {
        f"{end}.{name}": each for end, family in ends.items() for name, each in family.free.items()
    }
    return Family(law, parameters, source.name)


def _one_end(pair: Candidate, contest: Contest, end: str, bits: float) -> Candidate:
    """A contest's winner, with its share of the estimates of both ends."""
    winner, prefix = contest.ranking[0], f"{end}."
    is_own = [each.parameter.startswith(prefix) for each in pair.estimates]
    estimates = tuple(
        each._replace(parameter=each.parameter.removeprefix(prefix))
        for each, own in zip(pair.estimates, is_own, strict=True)
        if own
    )
    texts = {each.parameter: shown(each.estimate) for each in estimates}
    return replace(
        winner,
        words=contest.families[winner.name].described(texts),
        law=getattr(pair.law, end),
        bits=bits,
        estimates=estimates,
        slopes=pair.slopes and Slopes(pair.slopes.moves, pair.slopes.values[is_own]),
    )
