"""Ranking the laws for the two ends of an added edge.

In a directed history the ends are separate choices. In an undirected one either end may have been
the source, so each end's law is ranked given the other's, and the winners are fitted together.
"""

from dataclasses import replace
from itertools import compress
from typing import Any

import numpy as np

from nechain.inference.fitting import choice_laws
from nechain.inference.fitting.approximate_likelihood import ReplayedChoices
from nechain.inference.fitting.candidates import Candidate, Gradients, ranked
from nechain.inference.fitting.choice_laws import Rivals
from nechain.inference.fitting.families import UNIFORM, Family
from nechain.inference.fitting.likelihood import Request, Search
from nechain.inference.fitting.null_models import without_artefacts
from nechain.inference.fitting.problem import ENDS, Problem, Rankings
from nechain.inference.fitting.specification import STANDARD
from nechain.models.chain import laws
from nechain.models.chain.transitions import ADD_EDGE

type _BothEnds = tuple[list[Candidate], list[Candidate]]
_MOST_CLOSING_CHOICES = 12_500


def rank_new_edges(problem: Problem) -> Search[Rankings]:
    """The laws for an added edge's source and target. Both rankings' bits are for whole edges."""
    transitions = problem.transitions(ADD_EDGE)
    transitions = transitions[~problem.observations.is_loop[transitions]]
    for end in ENDS:
        problem.family_set(end).given(problem.spec.of(end))
    if not len(transitions):
        return {}
    search = _directed if problem.observations.directed else _undirected
    sources, targets = yield from search(problem, problem.choices("new_edge", transitions))
    ends = sources, targets
    best_length = targets[0].length + sources[0].model_bits
    if (
        any(ranking[0].name != UNIFORM.name for ranking in ends)
        and all(_tries_uniform(problem, end) for end in ENDS)
        and best_length >= problem.null_model.new_edge_bits(transitions)
    ):
        [bits] = yield [Request("new_edge", laws.NewEdge(), transitions, summed=True)]
        uniform = Candidate(UNIFORM.name, UNIFORM.words, laws.Uniform(), float(bits[0]), 0.0)
        return {end: _behind(uniform, ranking) for end, ranking in zip(ENDS, ends, strict=True)}
    # Each end was ranked given some law for the other. Put both on the footing of the winners.
    shift = targets[0].bits - sources[0].bits
    return {
        "source": [replace(each, bits=each.bits + shift) for each in sources],
        "target": targets,
    }


def _tries_uniform(problem: Problem, end: str) -> bool:
    return any(option in (STANDARD, UNIFORM.name) for option in problem.spec.of(end))


def _behind(uniform: Candidate, ranking: list[Candidate]) -> list[Candidate]:
    rivals = [each for each in ranking if each.name != UNIFORM.name]
    return without_artefacts(ranked([uniform, *rivals]), np.inf)


def _comparison(problem: Problem, choices: ReplayedChoices, end: str, other: Any) -> Rivals:
    """A comparison for one end, given the other's law."""

    def wrap(law: Any) -> laws.NewEdge:
        return laws.NewEdge(law, other) if end == "source" else laws.NewEdge(other, law)

    return Rivals(end, choices, problem.spec, wrap)


def _settled(problem: Problem, comparison: Rivals) -> Search[list[Candidate]]:
    """Closing a triangle scans all nodes two steps away, which only a law asked for is worth."""

    def is_slow(law: laws.Law) -> bool:
        closes = any(isinstance(part, laws.Triadic | laws.Copying) for part in law.parts())
        is_long = comparison.choices.count > _MOST_CLOSING_CHOICES
        return closes and is_long and STANDARD in problem.spec.of("target")

    yield from comparison.settle(is_slow)
    return comparison.ranking


def _ranked_end(problem: Problem, comparison: Rivals) -> Search[list[Candidate]]:
    yield from choice_laws.enter_all(
        comparison, problem.family_set(comparison.role), problem.spec.of(comparison.role)
    )
    return (yield from _settled(problem, comparison))


def _directed(problem: Problem, choices: ReplayedChoices) -> Search[_BothEnds]:
    sources = yield from _ranked_end(
        problem, _comparison(problem, choices, "source", laws.Uniform())
    )
    targets = yield from _ranked_end(
        problem, _comparison(problem, choices, "target", sources[0].law)
    )
    return sources, targets


def _undirected(problem: Problem, choices: ReplayedChoices) -> Search[_BothEnds]:
    spec, family_set = problem.spec, problem.family_set("target")
    first = _comparison(problem, choices, "target", laws.Uniform())
    yield from choice_laws.enter_all(first, family_set, spec.of("target"))
    sources = _comparison(problem, choices, "source", first.ranking[0].law)
    yield from choice_laws.enter_singles(sources, problem.family_set("source"), spec.of("source"))
    source = sources.ranking[0]
    if source.name == UNIFORM.name:
        yield from sources.cost()
        # Those that the sample put behind stay there: the target was not fitted beside them.
        uniform = sources.results[UNIFORM.name]
        behind = [each for each in sources.ranking if each.length > uniform.length]
        return [uniform, *behind], (yield from _settled(problem, first))
    targets = yield from _targets_again(problem, first, source.law)
    if not spec.budget.is_quick:
        sources, targets = yield from _or_source_first(problem, sources, targets)
    yield from targets.cost()
    source, target = sources.ranking[0], targets.ranking[0]
    # The source's law may only have made up for a poor first guess at the target's.
    rivals = [(sources.fitted(source.name), targets.fitted(target.name))]
    if UNIFORM.name in sources.families:
        rivals.append((UNIFORM, first.fitted(first.ranking[0].name)))
    both = Rivals("new_edge", choices, spec)
    yield from both.enter(_paired(*ends) for ends in rivals)
    pairs = yield from _settled(problem, both)
    best = pairs[0]
    refitted = [_one_end(pair, sources, pair.name) for pair in pairs]
    if best.name == UNIFORM.name:
        return refitted[:1], (yield from _settled(problem, first))
    return refitted, [_one_end(best, targets, target.name), *targets.ranking[1:]]


def _targets_again(problem: Problem, earlier: Rivals, source: Any) -> Search[Rivals]:
    """The targets beside another source, each starting from its earlier fit."""
    targets = _comparison(problem, earlier.choices, "target", source)
    yield from targets.enter(map(earlier.fitted, earlier.families))
    yield from choice_laws.enter_all(
        targets, problem.family_set("target"), problem.spec.of("target")
    )
    return targets


def _or_source_first(
    problem: Problem, sources: Rivals, targets: Rivals
) -> Search[tuple[Rivals, Rivals]]:
    """These comparisons, or those that begin with the source if they do better.

    A target that is fitted first can take up the source's law, and no small step undoes that.
    """
    alone = _comparison(problem, sources.choices, "source", laws.Uniform())
    yield from choice_laws.enter_singles(
        alone, problem.family_set("source"), problem.spec.of("source")
    )
    if alone.ranking[0].name == UNIFORM.name:
        return sources, targets
    beside = yield from _targets_again(problem, targets, alone.ranking[0].law)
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


def _one_end(pair: Candidate, comparison: Rivals, name: str) -> Candidate:
    """One of a comparison's candidates, with its part of a fit of both ends."""
    prefix = f"{comparison.role}."
    is_own = np.array([each.parameter.startswith(prefix) for each in pair.estimates], np.bool_)
    estimates = tuple(
        each._replace(parameter=each.parameter.removeprefix(prefix))
        for each in compress(pair.estimates, is_own)
    )
    texts = {key.removeprefix(prefix): text for key, text in pair.texts.items()}
    return replace(
        comparison.results[name],
        words=comparison.families[name].described(texts),
        law=getattr(pair.law, comparison.role),
        bits=pair.bits,
        estimates=estimates,
        gradients=pair.gradients
        and Gradients(pair.gradients.transitions, pair.gradients.values[is_own]),
    )
