"""Goodness of fit, by a parametric bootstrap and on held-out data.

The fitted chain is simulated from the history's own start, and summary statistics of the data are
compared with those of the simulations. A final part of the history is also costed under the chosen
laws, refitted without it.
"""

import html
from concurrent.futures import Executor
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from nechain.engine.channel import drawing
from nechain.history.history import History
from nechain.history.spans import Spans
from nechain.inference.checks import Check, Summary, compared, shares_at_least
from nechain.inference.fitting.fitted_chain import FittedChain
from nechain.inference.fitting.likelihood import Replayer
from nechain.inference.fitting.model_selection import Selection, select
from nechain.inference.fitting.node_laws import COUNT_ROLES
from nechain.inference.fitting.size_limits import SizeLimits
from nechain.inference.fitting.specification import Specification
from nechain.models.chain.definition import ChainDefinition, PhasedDefinition
from nechain.models.chain.replay import Replay
from nechain.models.chain.runner import Runner
from nechain.models.chain.simulated import Naming, Simulated
from nechain.models.chain.transitions import ADD_NODE, Transitions
from nechain.support import progress
from nechain.support.arrays import Flags, Floats, Ints
from nechain.support.errors import InputError
from nechain.support.parallel import core_count, run_each
from nechain.support.seeds import settle_seed, split_seed

# The refit must allow for steps that it has not seen at some size.
_PSEUDOCOUNT = 0.5
_CHECKPOINTS = 20
_LEVELS: Floats = np.unique(np.exp2(np.arange(62) / 2).round())
_TAILS = {
    "degree": "degree",
    "node lifetime": "node lifetime, in changes",
    "edge lifetime": "edge lifetime, in changes",
}
# The usual share of a history that is held out.
HELD_OUT = 0.2
# The usual number of runs. The check that every fit gets has fewer, past so many transitions and
# links.
RUNS = 19
_FEWER_RUNS = {500_000: 4, 100_000: 9}
_EDGE_MAKERS = ("attachment", "incoming", "source", "target")
_COUNTS = ("links", "incoming_links")
# By the start of a statistic's name: what to call it, and the roles whose laws answer for it.
_ANSWERABLE = {
    "nodes": ("nodes", ("schedule",)),
    "edges": ("edges", ("schedule", *_COUNTS)),
    "degree, mean": ("edges", ("schedule", *_COUNTS)),
    "share of nodes without": ("isolated nodes", _COUNTS),
    "degree": ("degrees", _EDGE_MAKERS),
    "triangles": ("triangles", _EDGE_MAKERS),
    "node lifetime": ("node lifetimes", ("removal",)),
    "edge lifetime": ("edge lifetimes", ("edge_removal",)),
}

# By role: the statistics in which simulations of its law differ from the data.
type Failures = dict[str, list[str]]


class HeldOut(NamedTuple):
    """`fitted_bits_per_event` is for the same steps under the fit that saw them.

    Steps that the refit rules out, such as a first loop, are counted and left out of both.
    """

    bits_per_event: float
    fitted_bits_per_event: float
    events: int
    impossible_moves: int

    def __str__(self) -> str:
        text = (
            f"Held out: the last {self.events:,} events cost {self.bits_per_event:.3f} bits each "
            f"under a fit that has not seen them, and {self.fitted_bits_per_event:.3f} under this."
        )
        ruled_out = f" That leaves out {self.impossible_moves:,} changes that it rules out."
        return text + (ruled_out if self.impossible_moves else "")


def held_out_bits(fit: FittedChain, share: float) -> HeldOut | None:
    """Hold out about this share of each history's transitions, in whole steps. None if too few."""
    observations = fit.observations
    clocks = (clock for _, clock in observations.split(observations.clock) if len(clock))
    is_late = np.concatenate([clock >= clock[int((1 - share) * len(clock))] for clock in clocks])
    early, late = observations.observed & ~is_late, observations.observed & is_late
    if not early.any() or not late.any():
        return None
    # The ceiling is part of the model's form, like the choice of laws, and is not refitted.
    limits = SizeLimits.of(observations, observations.observed, fit.spec.n_max)
    replayer = Replayer(observations)
    chains: list[Any] = []
    for selection in fit.phases.selections:
        seen = selection.counted & early
        if seen.any():
            chains.append(select(replayer, seen, _same_laws(fit.spec, selection), limits).chain)
        else:
            chains.append(chains[-1] if chains else select(replayer, early, fit.spec, limits).chain)
    bits = observations.bits(PhasedDefinition(tuple(chains), fit.phases.changes, fit.period), late)
    possible: Flags = late & np.isfinite(bits)
    impossible = late & ~possible
    lost = (
        impossible.sum()
        + ((observations.sent + observations.received) * (observations.kind == ADD_NODE))[
            impossible
        ].sum()
    )
    events = max(observations.events(late) - int(lost), 0)
    order = observations.order_bits[possible].sum()
    totals = (bits[possible].sum(), observations.bits(fit.model, possible).sum())
    unseen, seen_bits = (float(total - order) / max(events, 1) for total in totals)
    return HeldOut(unseen, seen_bits, events, int(impossible.sum()))


def _same_laws(spec: Specification, selection: Selection) -> Specification:
    """Try only the laws that were chosen. Those that the user gave stay as given."""
    chosen = {
        role: best.name
        for role, best in selection.winners.items()
        if all(isinstance(option, str) for option in spec.of(role))
        and best.name not in ("counts", "fixed")
    }
    priors = {"schedule": _PSEUDOCOUNT, **spec.priors}
    return replace(spec.choosing(**chosen).quickened(), priors=priors)


@dataclass(frozen=True)
class Replicate:
    """A history's start, to be run on under a model. Time is the number of counted transitions."""

    model: ChainDefinition | PhasedDefinition
    opening: Transitions
    naming: Naming
    length: int
    phases: Ints | int
    # When the graph is looked at. Each is the end of one of the history's steps.
    checkpoints: Ints
    seed: int = 0

    @classmethod
    def of(
        cls, model: ChainDefinition | PhasedDefinition, replay: Replay, counted: Flags
    ) -> Replicate:
        """A run as long as the counted transitions of a replay, and with the same phases."""
        clock, timeline = np.append(0, np.cumsum(counted)), model.timeline
        ends = clock if replay.offsets is None else clock[replay.offsets]
        checkpoints = np.unique(
            ends[np.searchsorted(ends, np.linspace(0, ends[-1], _CHECKPOINTS + 1)[1:])]
        )
        phases = timeline.phase_at(replay.times[counted]) if timeline.changes else 0
        naming = Naming(replay.history.labels if model.calls_python else Naming().start_labels)
        return cls(model, replay.opening, naming, int(clock[-1]), phases, checkpoints)

    def summary(self, transitions: Transitions, counted: Flags) -> Summary:
        """The summary statistics of some transitions from this start."""
        model, clock = self.model, np.append(0, np.cumsum(counted))
        content = Simulated(model, self.opening, transitions, Naming())
        history = History(content, "events", model.directed, model.multigraph)
        steps = np.searchsorted(clock, self.checkpoints)
        summary = Summary({}, {})
        tracked = history.track_frame("nodes", "edges", "triangles")
        for name in ("nodes", "edges", "triangles"):
            values = tracked[name].to_numpy()[steps].astype(np.float64)
            summary.statistics[f"{name}, on average"] = values.mean()
            summary.statistics[f"{name}, at the end"] = values[-1]
            summary.curves[name] = self.checkpoints / self.length, values
        _add_degrees(summary, history, steps)
        _add_lifetimes(summary, "node lifetime", history.lifespans.nodes, clock)
        _add_lifetimes(summary, "edge lifetime", history.lifespans.edges, clock)
        return summary


def simulated_summary(replicate: Replicate) -> Summary:
    """The summary statistics of one simulation."""
    runner = Runner(replicate.model.timeline.phases, label_of=replicate.naming.label)
    runner.make(replicate.opening)
    transitions = runner.produce(drawing(replicate.seed), replicate.length, replicate.phases)
    return replicate.summary(transitions, np.ones(replicate.length, np.bool_))


def _add_degrees(summary: Summary, history: History, steps: Ints) -> None:
    """The degrees of all the graphs that are looked at, pooled."""
    nodes, ends = history.lifespans.nodes, history.lifespans.edges.ends()
    each = [
        np.bincount(ends.source[(ends.start <= step) & (step < ends.end)], minlength=history.nodes)[
            nodes.covering(step).source
        ]
        for step in steps.tolist()
    ]
    degrees = np.concatenate(each)
    if len(degrees):
        summary.statistics["degree, mean"] = degrees.mean()
        summary.statistics["degree, standard deviation"] = degrees.std()
        summary.statistics["degree, largest"] = int(degrees.max())
        summary.statistics["share of nodes without an edge"] = np.mean(degrees == 0)
        summary.curves["degree"] = shares_at_least(degrees, _LEVELS)


def _add_lifetimes(summary: Summary, name: str, spans: Spans, clock: Ints) -> None:
    """The lifetimes of those that both came and went in counted transitions."""
    ended = spans.take((spans.start > 0) & (spans.end < len(clock)))
    came, went = (clock[step] > clock[step - 1] for step in (ended.start, ended.end))
    lifetimes = (clock[ended.end] - clock[ended.start])[came & went]
    if len(lifetimes):
        summary.statistics[f"{name} in steps, median"] = float(np.median(lifetimes))
        summary.statistics[f"{name} in steps, mean"] = lifetimes.mean()
        summary.curves[name] = shares_at_least(lifetimes, _LEVELS)


@dataclass(frozen=True, eq=False, repr=False)
class Goodness(Check):
    """The check of a fitted chain's simulations, with its cost on held-out data.

    `curves` has the nodes, edges and triangles along the run (`x` is the share of it that has
    passed), and the shares of degrees and of lifetimes that are at least `x`.
    """

    held_out: HeldOut | None
    seed: int

    def failures(self, fit: FittedChain) -> Failures:
        """The roles of the checked fit whose laws fail."""
        roles = dict.fromkeys(role for each in fit.phases.selections for role in each.rankings)
        # An attachment with no separate law for its number of links answers for that too.
        stand_ins = {count: role for role, count in COUNT_ROLES.items() if count not in roles}
        found: dict[str, dict[str, None]] = {role: {} for role in roles}
        for statistic in self.table.filter(~pl.col("agrees"))["statistic"]:
            name, answerable = next(
                each for start, each in _ANSWERABLE.items() if statistic.startswith(start)
            )
            for role in answerable:
                found.get(stand_ins.get(role, role), {})[name] = None
        return {role: list(names) for role, names in found.items() if names}

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data, without the curves."""
        held_out = self.held_out and self.held_out._asdict()
        return super().to_dict() | {"seed": self.seed, "held_out": held_out}

    def __repr__(self) -> str:
        return super().__repr__() + (f"\n{self.held_out}" if self.held_out else "")

    def _repr_html_(self) -> str:
        held_out = f"<p>{html.escape(str(self.held_out))}</p>" if self.held_out else ""
        return f"<div>{super()._repr_html_()}{held_out}</div>"


def routine_check(fit: FittedChain) -> Goodness:
    """The check that decides which laws are reported. It always gives the same result."""
    work = fit.observations.work[-1]
    runs = next((runs for least, runs in _FEWER_RUNS.items() if work > least), RUNS)
    return check(fit, runs=runs, held_out=0, seed=0, executor=None)


def check(
    fit: FittedChain, *, runs: int, held_out: float, seed: int | None, executor: Executor | None
) -> Goodness:
    """Rerun the longest history from its own start, for as many transitions as it has."""
    if not isinstance(runs, int) or runs < 2:
        raise InputError(f"runs must be a whole number from 2 up, not {runs!r}")
    if not 0 <= held_out < 1:
        raise InputError(f"the held-out share must be at least 0 and below 1, not {held_out!r}")
    seed = settle_seed(seed)
    replay, counted = max(
        fit.observations.split(fit.observations.observed), key=lambda each: each[1].sum()
    )
    replicate = Replicate.of(fit.model, replay, counted)
    replicates = (replace(replicate, seed=each) for each in split_seed(seed, runs))
    summaries = []
    with progress.task("simulating the fit", runs) as advance:
        ahead = None if executor else core_count()
        for summary in run_each(simulated_summary, replicates, executor, ahead=ahead):
            summaries.append(summary)
            advance(1)
    observed = replicate.summary(replay.transitions, counted)
    table, curves = compared(observed, summaries, _TAILS, _agrees)
    final_part = held_out_bits(fit, held_out) if held_out else None
    return Goodness(table, curves, runs, "chain", _TAILS, {}, final_part, seed)


def _agrees(value: float, simulated: Floats) -> bool:
    """Whether a value lies within a margin of the runs' range, on the scale of log(1 + x).

    The margin is half the range for the usual number of runs, and more for fewer. A normal
    statistic then falls outside it by chance a few times in a thousand.
    """
    lower, upper = simulated.min(), simulated.max()
    is_count = value % 1 == 0 and not (simulated % 1).any()
    if is_count and lower - 1 <= value <= upper + 1:
        return True
    least, most, observed = np.log1p([lower, upper, value])
    margin = (most - least) / 2 * max(RUNS / len(simulated), 1.0) ** 1.3
    return bool(least - margin <= observed <= most + margin)
