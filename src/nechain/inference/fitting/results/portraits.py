"""The features by which a run of moves, real or simulated, is held against another."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from nechain.engine.channel import drawing
from nechain.history.history import History
from nechain.history.spans import Spans
from nechain.models.chain.definition import Definition, Timeline
from nechain.models.chain.moves import Moves
from nechain.models.chain.replay import Replay
from nechain.models.chain.runner import Runner
from nechain.models.chain.simulated import Naming, Simulated
from nechain.support.arrays import Flags, Floats, Ints

_LOOKS = 20
_LEVELS: Floats = np.unique(np.exp2(np.arange(62) / 2).round())


class Portrait(NamedTuple):
    """Named numbers, and named curves as x and y. Runs of one Rerun share their x."""

    statistics: dict[str, float]
    curves: dict[str, tuple[Floats, Floats]]


@dataclass(frozen=True)
class Rerun:
    """A history's start, to be run on under a model. Time is the number of counted moves."""

    model: Definition | Timeline
    opening: Moves
    naming: Naming
    length: int
    phases: Ints | int
    # When the graph is looked at. Each is the end of one of the history's steps.
    looks: Ints
    seed: int = 0

    @classmethod
    def of(cls, model: Definition | Timeline, replay: Replay, counted: Flags) -> Rerun:
        """A run like the counted moves of a replay, with each move in the same phase."""
        clock, timeline = np.append(0, np.cumsum(counted)), model.timeline
        ends = clock if replay.offsets is None else clock[replay.offsets]
        looks = np.unique(ends[np.searchsorted(ends, np.linspace(0, ends[-1], _LOOKS + 1)[1:])])
        phases = timeline.phase_at(replay.times[counted]) if timeline.changes else 0
        naming = Naming(replay.history.labels if model.calls_python else Naming().start_labels)
        return cls(model, replay.opening, naming, int(clock[-1]), phases, looks)

    def portrait(self, moves: Moves, counted: Flags) -> Portrait:
        """The portrait of some moves from this start."""
        model, clock = self.model, np.append(0, np.cumsum(counted))
        content = Simulated(model, self.opening, moves, Naming())
        history = History(content, "events", model.directed, model.multigraph)
        steps = np.searchsorted(clock, self.looks)
        portrait = Portrait({}, {})
        tracked = history.track_frame("nodes", "edges", "triangles")
        for name in ("nodes", "edges", "triangles"):
            values = tracked[name].to_numpy()[steps].astype(np.float64)
            portrait.statistics[f"{name}, on average"] = values.mean()
            portrait.statistics[f"{name}, at the end"] = values[-1]
            portrait.curves[name] = self.looks / self.length, values
        _add_degrees(portrait, history, steps)
        _add_lifetimes(portrait, "node lifetime", history.lifespans.nodes, clock)
        _add_lifetimes(portrait, "edge lifetime", history.lifespans.edges, clock)
        return portrait


def simulated_portrait(rerun: Rerun) -> Portrait:
    """The portrait of one simulation."""
    runner = Runner(rerun.model.timeline.phases, label_of=rerun.naming.label)
    runner.make(rerun.opening)
    moves = runner.produce(drawing(rerun.seed), rerun.length, rerun.phases)
    return rerun.portrait(moves, np.ones(rerun.length, np.bool_))


def _add_degrees(portrait: Portrait, history: History, steps: Ints) -> None:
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
        portrait.statistics["degree, mean"] = degrees.mean()
        portrait.statistics["degree, standard deviation"] = degrees.std()
        portrait.statistics["degree, largest"] = int(degrees.max())
        portrait.statistics["share of nodes without an edge"] = np.mean(degrees == 0)
        portrait.curves["degree"] = _shares_at_least(degrees)


def _add_lifetimes(portrait: Portrait, name: str, spans: Spans, clock: Ints) -> None:
    """The lifetimes of those that both came and went in counted moves."""
    ended = spans.take((spans.start > 0) & (spans.end < len(clock)))
    came, went = (clock[step] > clock[step - 1] for step in (ended.start, ended.end))
    lifetimes = (clock[ended.end] - clock[ended.start])[came & went]
    if len(lifetimes):
        portrait.statistics[f"{name} in steps, median"] = float(np.median(lifetimes))
        portrait.statistics[f"{name} in steps, mean"] = lifetimes.mean()
        portrait.curves[name] = _shares_at_least(lifetimes)


def _shares_at_least(values: Ints) -> tuple[Floats, Floats]:
    return _LEVELS, 1.0 - np.searchsorted(np.sort(values), _LEVELS) / len(values)
