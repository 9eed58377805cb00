"""Ranking the laws for the two ends of an added edge.

In a directed history the ends are separate choices. In an undirected one either end may have been
the source, so each end's law is ranked given the other's, and the winners are fitted together.
"""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from nechain.inference.fitting import choice_laws
from nechain.inference.fitting.approximate_likelihood import Picks
from nechain.inference.fitting.candidates import Candidate, Slopes, shown
from nechain.inference.fitting.choice_laws import Contest
from nechain.inference.fitting.families import UNIFORM, Family
from nechain.inference.fitting.likelihood import Search
from nechain.inference.fitting.options import STANDARD
from nechain.inference.fitting.task import ENDS, Rankings, Task
from nechain.models.chain import laws
from nechain.models.chain.transitions import ADD_EDGE

type _BothEnds = tuple[list[Candidate], list[Candidate]]
_MOST_CLOSING_PICKS = 12_500


def rank_new_edges(task: Task) -> Search[Rankings]:
    """The laws for an added edge's source and target. Both rankings' bits are for whole edges."""
    transitions = task.transitions(ADD_EDGE)
    transitions = transitions[~task.evidence.is_loop[transitions]]
    for end in ENDS:
        task.menu(end).given(task.plan.of(end))
    if not len(transitions):
        return {}
    search = _directed if task.evidence.directed else _undirected
    sources, targets = yield from search(task, task.picks("new_edge", transitions))
    # Each end was ranked given some law for the other. Put both on the footing of the winners.
    shift = targets[0].bits - sources[0].bits
    return {
        "source": [replace(each, bits=each.bits + shift) for each in sources],
        "target": targets,
    }


def _contest(task: Task, picks: Picks, end: str, other: Any) -> Contest:
    """A contest for one end, given the other's law."""

    def wrap(law: Any) -> laws.NewEdge:
        return laws.NewEdge(law, other) if end == "source" else laws.NewEdge(other, law)

    return Contest(end, picks, task.plan, wrap)


def _settled(task: Task, contest: Contest) -> Search[list[Candidate]]:
    """Closing a triangle scans all nodes two steps away, which only a law asked for is worth."""

    def is_slow(law: laws.Law) -> bool:
        closes = any(isinstance(part, laws.Triadic | laws.Copying) for part in law.parts())
        is_long = contest.picks.count > _MOST_CLOSING_PICKS
        return closes and is_long and STANDARD in task.plan.of("target")

    yield from contest.settle(is_slow)
    return contest.ranking


def _ranked_end(task: Task, contest: Contest) -> Search[list[Candidate]]:
    yield from choice_laws.enter_all(contest, task.menu(contest.role), task.plan.of(contest.role))
    return (yield from _settled(task, contest))


def _directed(task: Task, picks: Picks) -> Search[_BothEnds]:
    sources = yield from _ranked_end(task, _contest(task, picks, "source", laws.Uniform()))
    targets = yield from _ranked_end(task, _contest(task, picks, "target", sources[0].law))
    return sources, targets


def _undirected(task: Task, picks: Picks) -> Search[_BothEnds]:
    plan, menu = task.plan, task.menu("target")
    first = _contest(task, picks, "target", laws.Uniform())
    yield from choice_laws.enter_all(first, menu, plan.of("target"))
    sources = _contest(task, picks, "source", first.ranking[0].law)
    yield from choice_laws.enter_singles(sources, task.menu("source"), plan.of("source"))
    source = sources.ranking[0]
    if source.name == UNIFORM.name:
        yield from sources.cost()
        # Those that the sample put behind stay there: the target was not fitted beside them.
        uniform = sources.results[UNIFORM.name]
        behind = [each for each in sources.ranking if each.length > uniform.length]
        return [uniform, *behind], (yield from _settled(task, first))
    targets = yield from _targets_again(task, first, source.law)
    if not plan.effort.is_quick:
        sources, targets = yield from _or_source_first(task, sources, targets)
    yield from targets.cost()
    source, target = sources.ranking[0], targets.ranking[0]
    # The source's law may only have made up for a poor first guess at the target's.
    rivals = [(sources.fitted(source.name), targets.fitted(target.name))]
    if UNIFORM.name in sources.families:
        rivals.append((UNIFORM, first.fitted(first.ranking[0].name)))
    both = Contest("new_edge", picks, plan)
    yield from both.enter(_paired(*ends) for ends in rivals)
    pairs = yield from _settled(task, both)
    best = pairs[0]
    refitted = [_one_end(pair, sources, pair.name) for pair in pairs]
    if best.name == UNIFORM.name:
        return refitted[:1], (yield from _settled(task, first))
    return refitted, [_one_end(best, targets, target.name), *targets.ranking[1:]]


def _targets_again(task: Task, earlier: Contest, source: Any) -> Search[Contest]:
    """The targets beside another source, each starting from its earlier fit."""
    targets = _contest(task, earlier.picks, "target", source)
    yield from targets.enter(map(earlier.fitted, earlier.families))
    yield from choice_laws.enter_all(targets, task.menu("target"), task.plan.of("target"))
    return targets


def _or_source_first(
    task: Task, sources: Contest, targets: Contest
) -> Search[tuple[Contest, Contest]]:
    """These contests, or those that begin with the source if they do better.

    A target that is fitted first can take up the source's law, and no small step undoes that.
    """
    alone = _contest(task, sources.picks, "source", laws.Uniform())
    yield from choice_laws.enter_singles(alone, task.menu("source"), task.plan.of("source"))
    if alone.ranking[0].name == UNIFORM.name:
        return sources, targets
    beside = yield from _targets_again(task, targets, alone.ranking[0].law)
    return min(
        ((sources, targets), (alone, beside)),
        key=lambda ends: ends[0].ranking[0].model_bits + ends[1].ranking[0].length,
    )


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


def _one_end(pair: Candidate, contest: Contest, name: str) -> Candidate:
    """One of a contest's candidates, with its part of a fit of both ends."""
    prefix = f"{contest.role}."
    is_own = np.array([each.parameter.startswith(prefix) for each in pair.estimates], np.bool_)
    estimates = tuple(
        each._replace(parameter=each.parameter.removeprefix(prefix))
        for each in compress(pair.estimates, is_own)
    )
    texts = {each.parameter: shown(each.estimate) for each in estimates}
    return replace(
        contest.results[name],
        words=contest.families[name].described(texts),
        law=getattr(pair.law, contest.role),
        bits=pair.bits,
        estimates=estimates,
        slopes=pair.slopes and Slopes(pair.slopes.transitions, pair.slopes.values[is_own]),
    )
