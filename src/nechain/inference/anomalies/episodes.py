"""Episodes: flags that belong together are grouped, so that each incident is reported once."""

from typing import Any

import msgspec

from nechain.inference.anomalies.rhythm import DAY
from nechain.inference.anomalies.signals import ANY_EVENT

EXCESS_REASONS = ("busy_pair", "busy_node", "busy_target", "scan", "fan_in")
# Flags group only within a family. Every other reason is the scan's, about the whole network.
_FAMILIES = dict.fromkeys((*EXCESS_REASONS, "beacon"), "excess") | {
    "quiet_node": "quiet",
    "silence": "silence",
    "new_node": "new",
    "new_pair": "new",
}
_MOST_NODES, _MOST_PAST = 256, 1024
# What began at this time of day on so many earlier days is routine, up to a multiple of its size.
_SAME_TIME_SECONDS, _ROUTINE_DAYS, _ROUTINE_RATIO = 1800.0, 2, 4.0


class Flag(msgspec.Struct):
    """One test that failed at one step, for what has gone on since the step `onset`."""

    step: int
    onset: int
    reason: str
    # -ln of the p-value: as it is, and adjusted for all the tests made.
    evidence: float
    significance: float
    # The keys of the nodes that it is about, if any.
    nodes: tuple[int, ...] = ()
    # Its episode ends if so many steps pass without another flag.
    patience: int = 64
    # The kinds of event that can explain it.
    events: tuple[int, ...] = ANY_EVENT
    # Whether it has just become the norm.
    is_accepted: bool = False

    @property
    def family(self) -> str:
        """The sort of episode that it belongs to."""
        return _FAMILIES.get(self.reason, "network")


class Episode(msgspec.Struct, eq=False):
    """The flags of one incident."""

    family: str
    onset: int
    opened: int
    last: int
    # The last step at which another flag is awaited.
    deadline: int
    seconds: float
    # The evidence that it needs to be reported: more than 0 if it is routine.
    tolerance: float = 0.0
    nodes: list[int] = []
    # The strongest flag for each reason.
    flags: dict[str, Flag] = {}
    is_accepted: bool = False
    # Once it is reported: its alert's id, and the type and the value of its start.
    id: str = ""
    start: tuple[str, Any] = ("", 0)

    @property
    def peak(self) -> float:
        """The strongest evidence so far."""
        return max(flag.evidence for flag in self.flags.values())

    @property
    def is_notable(self) -> bool:
        """Whether it is more than routine."""
        return self.peak >= self.tolerance


class Episodes(msgspec.Struct):
    """The open episodes, and the latest that have ended."""

    open: list[Episode] = []
    past: list[Episode] = []

    def add(self, flag: Flag, seconds: float, *, is_separate: bool = False) -> Episode | None:
        """Give a flag to the episode that it belongs to, or to a new one that begins at `seconds`.

        It belongs if they share a node, or if it was under way when the episode opened.
        """
        family = flag.family
        for episode in [] if is_separate else reversed(self.open):
            if episode.family == family and (
                flag.onset <= episode.opened or _share_a_node(flag.nodes, episode)
            ):
                break
        else:
            if flag.is_accepted:
                return None
            episode = Episode(family, flag.onset, flag.step, flag.step, flag.step, seconds)
            episode.tolerance = self._tolerance(flag, seconds)
            self.open.append(episode)
        episode.last = max(episode.last, flag.step)
        episode.deadline = max(episode.deadline, flag.step + flag.patience)
        episode.is_accepted |= flag.is_accepted
        for node in flag.nodes:
            if len(episode.nodes) < _MOST_NODES and node not in episode.nodes:
                episode.nodes.append(node)
        if flag.reason not in episode.flags or flag.evidence > episode.flags[flag.reason].evidence:
            episode.flags[flag.reason] = flag
        return episode

    def close(self, step: int) -> list[Episode]:
        """End the episodes whose deadline is before a step, and return them in that order."""
        ended = [episode for episode in self.open if episode.deadline < step]
        if ended:
            ended.sort(key=lambda episode: episode.deadline)
            self.open = [episode for episode in self.open if episode.deadline >= step]
            self.past = [*self.past, *ended][-_MOST_PAST:]
        return ended

    def _tolerance(self, flag: Flag, seconds: float) -> float:
        peaks: dict[int, float] = {}
        for episode in self.past:
            days = round((seconds - episode.seconds) / DAY)
            if (
                days != 0
                and abs(seconds - episode.seconds - days * DAY) <= _SAME_TIME_SECONDS
                and episode.family == flag.family != "new"
                and _share_a_node(flag.nodes, episode)
            ):
                peaks[days] = max(peaks.get(days, 0.0), episode.peak)
        if len(peaks) < _ROUTINE_DAYS:
            return 0.0
        return _ROUTINE_RATIO * sorted(peaks.values())[-_ROUTINE_DAYS]


def _share_a_node(nodes: tuple[int, ...], episode: Episode) -> bool:
    """A flag without nodes is about all of them."""
    return not nodes or any(node in episode.nodes for node in nodes)
