"""Ranking the laws of node steps, and two others that are ranked in the same ways.

These are the number of a new node's links and whom they go to; the probabilities that a node
returns and that an edge is a loop; and which node or edge leaves.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from nechain.inference.fitting import choice_laws, families
from nechain.inference.fitting.candidates import (
    NAMING_BITS,
    Candidate,
    parameter_bits,
    proportion,
    ranked,
)
from nechain.inference.fitting.choice_laws import Rivals, as_family, fit_directly
from nechain.inference.fitting.families import Family
from nechain.inference.fitting.likelihood import Request, Search, together
from nechain.inference.fitting.null_models import without_artefacts
from nechain.inference.fitting.problem import Problem, Rankings
from nechain.inference.fitting.specification import STANDARD, Option, unknown_law
from nechain.models.chain import laws
from nechain.models.chain.compiling import stop_probabilities
from nechain.models.chain.transitions import ADD_EDGE, ADD_NODE, REMOVE_EDGE, REMOVE_NODE
from nechain.support.arrays import Flags, Floats, Ints

COUNT_ROLES = {"attachment": "links", "incoming": "incoming_links"}

_WHOLE_NAMES = ("independent", "barabasi_albert")
_TABLE = "counts"


class _Arrivals:
    """The new nodes that had someone to link to, with their links on one side."""

    def __init__(self, problem: Problem, role: str) -> None:
        observations, transitions = problem.observations, problem.transitions(ADD_NODE)
        self.problem, self.role, self.transitions = (
            problem,
            role,
            transitions[observations.sizes[transitions] > 0],
        )
        self.sizes: Ints = observations.sizes[self.transitions]
        links = observations.sent if role == "attachment" else observations.received
        self.links: Ints = links[self.transitions]
        # A node that links to all the others may have wanted more.
        self.is_cut = self.links == self.sizes

    def independent_bits(self, law: laws.Independent) -> Floats:
        misses = self.sizes - self.links
        nats: Floats = self.links * math.log(law.q) + misses * math.log1p(-law.q)
        return -nats / math.log(2)

    def count_bits(self, law: laws.Count) -> Floats:
        stops = stop_probabilities(law).take(np.arange(self.links.max() + 1), mode="clip")
        with np.errstate(divide="ignore"):
            reaching = np.append(0.0, -np.cumsum(np.log2(1.0 - stops)))
            stopping = np.where(self.is_cut, 0.0, -np.log2(stops)[self.links])
        bits: Floats = reaching[self.links] + stopping
        return bits

    def fit(self, role: str, family: Family, cost: Callable[..., Floats]) -> Search[Candidate]:
        return fit_directly(role, family, cost, self.transitions, self.problem.spec)


def rank_attachments(problem: Problem, role: str) -> Search[Rankings]:
    """The laws for the links that new nodes send ("attachment") or receive ("incoming")."""
    arrivals, options = _Arrivals(problem, role), problem.spec.of(role)
    whole = tuple(option for option in options if _is_whole(option))
    choosing = tuple(option for option in options if not _is_whole(option))
    problem.family_set(role).given(choosing)
    if not len(arrivals.transitions) or (role == "incoming" and not arrivals.links.any()):
        return {}
    counts = yield from _rank_counts(arrivals)
    is_fixed = counts[0].name == "fixed" and bool(arrivals.links.any())
    if STANDARD in options:
        whole += _WHOLE_NAMES[: 1 + is_fixed]
    found = yield from together(
        [_rank_wholes(arrivals, whole), _rank_choices(arrivals, choosing, counts[0])]
    )
    ranking = ranked([*found[0], *found[1]])
    has_count = any(ranking[0] is candidate for candidate in found[1])
    return {role: ranking} | ({COUNT_ROLES[role]: counts} if has_count else {})


def independent_length(problem: Problem, role: str) -> Search[float]:
    """The description length of one side under Erdős-Rényi attachment."""
    [candidate] = yield from _rank_wholes(_Arrivals(problem, role), ("independent",))
    return candidate.length


def _is_whole(option: Option) -> bool:
    """Whether an option gives the number of links as well."""
    law = option.at(option.box()[0]) if isinstance(option, Family) else option
    return isinstance(law, laws.Attachment) or (isinstance(law, str) and law in _WHOLE_NAMES)


def _rank_wholes(arrivals: _Arrivals, options: tuple[Option, ...]) -> Search[list[Candidate]]:
    problem, role, candidates = arrivals.problem, arrivals.role, []
    if "independent" in options:
        family = families.independent(arrivals.links.sum() / arrivals.sizes.sum())
        candidates.append((yield from arrivals.fit(role, family, arrivals.independent_bits)))
    own = [option for option in options if not isinstance(option, str)]
    rivals = [as_family(option, place) for place, option in enumerate(own)]
    if "barabasi_albert" in options:
        rivals.append(families.barabasi_albert(min(int(arrivals.links.max()), laws.MOST_LINKS)))
    if rivals:
        comparison = Rivals(
            role, problem.choices(role, arrivals.transitions, arrivals.links.clip(1)), problem.spec
        )
        yield from comparison.enter(rivals)
        yield from comparison.settle()
        candidates += comparison.ranking
    return candidates


def _rank_choices(
    arrivals: _Arrivals, options: tuple[Option, ...], count: Candidate
) -> Search[list[Candidate]]:
    """Each way to choose the links, together with the best law for their number."""
    if not options:
        return []
    has_choice = (arrivals.links > 0) & ~arrivals.is_cut
    problem, role = arrivals.problem, arrivals.role
    # An introduction is no choice among standing nodes. It is costed as uniform under every law.
    introduces = has_choice & problem.null_model.is_introduction[arrivals.transitions]
    has_choice &= ~introduces
    if not has_choice.any():
        # A comparison needs some transition.
        has_choice[0], introduces[0] = True, False
    [introduction_bits] = yield [
        Request(role, laws.Uniform(), arrivals.transitions[introduces], summed=True)
    ]
    transitions, links = arrivals.transitions[has_choice], arrivals.links[has_choice]
    comparison = Rivals(role, problem.choices(role, transitions, links), problem.spec)
    yield from choice_laws.enter_all(comparison, problem.family_set(role), options)
    yield from comparison.settle()
    ranking = without_artefacts(
        comparison.ranking, problem.null_model.link_saving(transitions, links)
    )
    return [
        replace(
            choice,
            law=laws.Attach(count.law, choice.law),
            bits=choice.bits + count.bits + float(introduction_bits[0]),
            model_bits=choice.model_bits + count.model_bits,
            parameter_count=choice.parameter_count + count.parameter_count,
        )
        for choice in ranking
    ]


def _rank_counts(arrivals: _Arrivals) -> Search[list[Candidate]]:
    role, links = COUNT_ROLES[arrivals.role], arrivals.links
    mean, variance = float(links.mean()), float(links.var())
    standard = [
        families.fixed(min(int(links.max()), laws.MOST_LINKS)),
        families.poisson(mean),
        families.negative_binomial(mean, variance),
    ]
    by_name = {family.name: family for family in standard}
    options = arrivals.problem.spec.of(role)
    names = [option for option in options if isinstance(option, str) and option != STANDARD]
    for name in set(names) - {*by_name, _TABLE}:
        raise unknown_law(role, name, [*by_name, _TABLE])
    own = [option for option in options if not isinstance(option, str)]
    # A fixed number rules out every other, so it is tried only by name.
    tried = [*names, "poisson", "negative_binomial"] if STANDARD in options else names
    rivals = [each for each in standard if each.name in tried]
    rivals += [as_family(option, place) for place, option in enumerate(own)]
    for family in rivals:
        laws.require_kind(role, family.at(family.box()[0]), laws.Count)
    candidates = yield from together(
        arrivals.fit(role, each, arrivals.count_bits) for each in rivals
    )
    if STANDARD in options or _TABLE in names:
        table = _count_table(arrivals)
        if table.parameter_count == 0 and not {"fixed", _TABLE} & set(names):
            words = f"always {links.max()} in this history"
            table = replace(table, name="fixed", words=words, model_bits=NAMING_BITS, estimates=())
        candidates.append(table)
    return ranked(candidates)


def _count_table(arrivals: _Arrivals) -> Candidate:
    """A free probability for each number of links that was seen (the Kaplan-Meier estimate).

    The other numbers get the Good-Turing share, that of the numbers seen only once, and half an
    arrival more. It is spread geometrically, with the largest number seen as its scale.
    """
    links, total = arrivals.links, len(arrivals.links)
    stopped: Ints = np.bincount(links[~arrivals.is_cut], minlength=links.max() + 1)
    beyond = total - np.cumsum(np.bincount(links))
    stops = np.append(stopped[:-1] / (stopped + beyond)[:-1], 1.0)
    weights = stops * np.append(1.0, np.cumprod(1 - stops[:-1]))
    seen, unseen = np.flatnonzero(weights), np.count_nonzero(stopped == 1) + 0.5
    ratio = len(weights) / (len(weights) + 1)
    spread = (1 - ratio) * ratio ** np.arange(len(weights) + 1)
    law = laws.Counts(
        tuple((total * np.append(weights, 0) + unseen * spread) / (total + unseen)), ratio
    )
    # Saying which numbers occur costs about as much as naming each gap between them.
    which = float((2 * np.log2(np.diff(seen, prepend=-1)) + 1).sum())
    return Candidate(
        _TABLE,
        f"from a table of {len(seen)} numbers, with mean {weights @ np.arange(len(weights)):.3g}",
        law,
        float(arrivals.count_bits(law).sum()),
        NAMING_BITS + which + (len(seen) - 1) * float(parameter_bits(total)),
        len(seen) - 1,
        tuple(proportion(f"share_with_{count}", float(weights[count]), total) for count in seen),
    )


def rank_returns(problem: Problem) -> Search[Rankings]:
    """Whether an added node is one that left."""
    observations, arrivals = problem.observations, problem.transitions(ADD_NODE)
    transitions = arrivals[observations.departed[arrivals] > 0]
    returns = observations.is_return[transitions]
    if not returns.any():
        return {}
    which = np.log2(observations.departed[transitions]) * returns
    words = "an added node is one that left with probability {returning}"
    return (yield from _rank_probability(problem, "returning", words, transitions, returns, which))


def rank_loops(problem: Problem) -> Search[Rankings]:
    """Whether an added edge is a loop. Where the graph leaves no choice, nothing is learnt."""
    added = problem.transitions(ADD_EDGE)
    is_loop = problem.observations.is_loop[added]
    if not is_loop.any():
        return {}
    # A transition whose cost does not depend on the probability had no choice.
    even, uneven = yield [
        Request("new_edge", laws.NewEdge(loops=each), added) for each in (0.5, 0.1)
    ]
    is_free = abs(even - uneven) > 0.1
    which, words = (even - is_free) * is_loop, "an added edge is a loop with probability {loops}"
    return (yield from _rank_probability(problem, "loops", words, added, is_loop, which, is_free))


def _rank_probability(
    problem: Problem,
    role: str,
    words: str,
    transitions: Ints,
    happened: Flags,
    other_bits: Floats,
    is_free: Flags | bool = True,
) -> Search[Rankings]:
    def cost(probability: float) -> Floats:
        bits: Floats = other_bits - is_free * np.log2(
            np.where(happened, probability, 1 - probability)
        )
        return bits

    trials = np.count_nonzero(np.broadcast_to(is_free, len(transitions)))
    start = np.count_nonzero(happened & is_free) / trials if trials else 0.5
    family: Family = families.probability(role, start, words)
    return {role: [(yield from fit_directly(role, family, cost, transitions, problem.spec))]}


def rank_removals(problem: Problem, role: str) -> Search[Rankings]:
    """Who leaves ("removal"), or which edge goes ("edge_removal")."""
    transitions = problem.transitions(REMOVE_NODE if role == "removal" else REMOVE_EDGE)
    family_set, options = problem.family_set(role), problem.spec.of(role)
    family_set.given(options)
    if not len(transitions):
        return {}
    comparison = Rivals(role, problem.choices(role, transitions), problem.spec)
    yield from choice_laws.enter_all(comparison, family_set, options)
    yield from comparison.settle()
    null_model = problem.null_model
    saving = null_model.removal_saving if role == "removal" else null_model.edge_removal_saving
    is_net_change = problem.observations.is_net_change
    return {
        role: without_artefacts(comparison.ranking, saving(transitions) if is_net_change else 0.0)
    }
