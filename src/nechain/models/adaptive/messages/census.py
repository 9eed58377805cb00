"""Among how many names the chance of a new node is shared."""

import numpy as np

from nechain.history.table import stable_order
from nechain.support.arrays import Codes, Floats, Ints, grown


class Census:
    """Counts the nodes seen at least once, twice and three times.

    The names are Chao's estimate of the unseen nodes, 1 + f1 (f1 - 1) / (2 f2 + 2), where fk nodes
    were seen k times; but no more than the nodes seen, plus one.
    """

    def __init__(self) -> None:
        self._sightings = np.zeros(0, np.int64)
        self._at_least = np.zeros((3, 1), np.int64)

    def names_by_step(self, offsets: Ints, ends: Codes, directed: bool) -> Floats:
        """The number of names before each of some further steps, and after the last.

        Undirected contacts are listed both ways, so only their sources count.
        """
        counted = ends if directed else ends[:, :1]
        steps = np.repeat(np.arange(1, len(offsets)), np.diff(offsets) * counted.shape[1])
        order = stable_order(counted.ravel().astype(np.int64))
        nodes, steps = counted.ravel()[order], steps[order]
        self._sightings = grown(self._sightings, int(nodes.max(initial=-1)) + 1)
        earlier = self._sightings[nodes] + np.arange(len(nodes)) - np.searchsorted(nodes, nodes)
        np.add.at(self._sightings, nodes, 1)
        gains = [np.bincount(steps[earlier == count], minlength=len(offsets)) for count in range(3)]
        at_least = self._at_least + np.cumsum(gains, axis=1)
        self._at_least = at_least[:, -1:]
        once, twice = -np.diff(at_least, axis=0)
        names: Floats = 1 + np.minimum(at_least[0], once * (once - 1) / (2 * twice + 2))
        return names
