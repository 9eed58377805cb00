"""The atypical stretches of a whole history."""

from dataclasses import replace

import numpy as np

from nechain.history.history import History
from nechain.inference.anomalies.detectors import Detectors
from nechain.inference.anomalies.episodes import Episode, Episodes, Flag
from nechain.inference.anomalies.rates import keyed
from nechain.inference.anomalies.rhythm import DAY
from nechain.inference.anomalies.scan import Scan, learnable
from nechain.inference.anomalies.scored_steps import ScoredSteps, alert_id
from nechain.inference.anomalies.signals import set_gaps, step_statistics
from nechain.inference.anomalies.stretches import Stretches
from nechain.models.process import StepCosts
from nechain.support.arrays import Floats

# With fewer days, a burst would pass for the rhythm of its hour.
_LEAST_DAYS_FOR_HINDSIGHT = 2
# A weaker run joins a stronger one only if that grows to at most so many times its length.
_MOST_GROWTH = 8

# The steps from one to before another, and the flags about them.
type _Run = tuple[int, int, list[Flag]]


def find_stretches(history: History, surprise: StepCosts, false_alarm_rate: float) -> Stretches:
    """Run the detectors over a history in net form, then scan it against the steps they passed."""
    nodes = keyed(history.table, history.labels)
    detectors = Detectors(false_alarm_rate, directed=history.directed, by_node=history.has_contacts)
    is_sampled = not history.directed and history.sampling_interval is not None
    detected = detectors.feed(
        history.times, nodes.table, history.resumptions, is_sampled=is_sampled
    )
    statistics = step_statistics(nodes.table, surprise)
    gaps = detected.gaps
    if gaps.seconds[-1] - gaps.seconds[0] >= _LEAST_DAYS_FOR_HINDSIGHT * DAY:
        gaps = detectors.in_hindsight(history.times, history.resumptions)
    set_gaps(statistics, gaps)
    for step in np.searchsorted(history.times, history.resumptions):
        # It holds all the change across a hole that the user made.
        statistics[:, step] = statistics[:, max(step - 1, 0)]
    steps = ScoredSteps(
        history.times,
        detected.gaps.seconds,
        statistics,
        nodes.table,
        surprise.event_bits.sum(axis=1),
        detected.is_flagged,
        nodes.names(),
        history.directed,
        history.zoned,
    )
    episodes = _episodes(detected.flags, steps.seconds)
    runs = [
        (episode.onset, episode.last + 1, list(episode.flags.values()))
        for episode in episodes
        if episode.is_notable
    ]
    runs += _scanned(steps, false_alarm_rate, [each for each in episodes if not each.is_notable])
    stretches = _disjoint(runs, len(history.times))
    for start, stop, _ in stretches:
        steps.is_flagged[start:stop] = True
    found = (steps.describe(*run) for run in stretches)
    return Stretches(
        tuple(replace(each, id=alert_id(each.start)) for each in found), false_alarm_rate
    )


def _episodes(flags: list[Flag], seconds: Floats) -> list[Episode]:
    episodes, ended = Episodes(), []
    for flag in flags:
        if flag.family != "new":
            ended += episodes.close(flag.step)
            episodes.add(flag, seconds[flag.onset - (flag.reason == "silence")])
    return ended + episodes.open


def _scanned(steps: ScoredSteps, false_alarm_rate: float, routines: list[Episode]) -> list[_Run]:
    """The scan's spans, apart from those whose strongest window holds a routine."""
    statistics, is_routine = steps.statistics[:, 1:], np.zeros(len(steps.times), np.bool_)
    for routine in routines:
        is_routine[routine.onset : routine.last + 1] = True
    tests = Scan(statistics[:, learnable(steps.is_flagged[1:])]).fit_tests()
    scan = Scan(statistics)
    return [
        (
            span.start + 1,
            span.stop + 1,
            [each.flag(span.start + 1, span.stop) for each in span.findings],
        )
        for span in scan.spans(scan.findings(tests, false_alarm_rate, horizon=len(steps.times)))
        if not is_routine[span.start + 1 : span.stop + 1].any()
    ]


def _disjoint(runs: list[_Run], count: int) -> list[_Run]:
    """Runs that do not overlap, strongest first, as are the flags of each.

    A weaker run joins the strongest that it overlaps. If it would swamp that one, it keeps only its
    longest free part.
    """
    kept: list[_Run] = []
    owners = np.full(count, -1)
    for start, stop, flags in sorted(runs, key=lambda run: _rank(min(run[2], key=_rank))):
        overlapped = owners[start:stop][owners[start:stop] >= 0]
        owner = int(overlapped.min()) if len(overlapped) else len(kept)
        if owner < len(kept) and stop - start <= _MOST_GROWTH * (kept[owner][1] - kept[owner][0]):
            first, last, earlier = kept[owner]
            start, stop, flags = min(start, first), max(stop, last), earlier + flags
        else:
            owner = len(kept)
        is_free = np.isin(owners[start:stop], (-1, owner))
        edges = start + np.flatnonzero(np.diff(is_free, prepend=False, append=False)).reshape(-1, 2)
        if owner < len(kept):
            edges = edges[(edges[:, 0] <= kept[owner][0]) & (edges[:, 1] > kept[owner][0])]
        if len(edges):
            start, stop = edges[np.diff(edges).argmax()].tolist()
            owners[start:stop] = owner
            kept[owner : owner + 1] = [(start, stop, sorted(flags, key=_rank))]
    return kept


def _rank(flag: Flag) -> float:
    return -flag.significance
