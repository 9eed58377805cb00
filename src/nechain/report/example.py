"""The history that `nechain analyze` simulates when it is given no data."""

from dataclasses import replace

import numpy as np

from nechain.history.content import Stored
from nechain.history.history import History
from nechain.models.chain import laws
from nechain.models.chain.model import PhasedChain
from nechain.models.chain.schedule import Schedule
from nechain.theory.chain import Chain

_FIRST_HOUR, _HOURS, _SERVERS = np.datetime64("2025-01-01T00:00", "us"), 365 * 24 - 1, 80
# The first hour of each planted stretch, and the first hour after it.
_OUTAGE, _FLOOD = (3000, 3040), (6200, 6230)
PLANTED = tuple(
    tuple(_FIRST_HOUR + np.timedelta64(hour, "h") for hour in (first, stop - 1))
    for first, stop in (_OUTAGE, _FLOOD)
)


def example(*, seed: int = 1) -> History:
    """A year of a simulated network of servers, a step an hour, with an outage and a flood in it.

    Its notes say when those were planted.
    """
    # Arrivals slow down and departures speed up with the size, which holds it near _SERVERS.
    steady = Schedule.of_size(
        2 * _SERVERS,
        add=lambda size: 0.3 * (1 - size / (2 * _SERVERS)),
        remove=lambda size: 0.3 * size / (2 * _SERVERS),
    )
    usual = Chain(
        steady,
        laws.Attach(laws.Poisson(2.5), laws.Preferential(1.0, offset=1.0)),
        removal=laws.Preferential(-1.5, offset=1.0),
    )
    outage = Chain.of(usual, schedule=Schedule.constant(add=0.0, remove=1.0))
    flood = Chain.of(usual, attachment=laws.Attach(laws.Poisson(20), laws.Uniform()))
    year = PhasedChain((usual, outage, usual, flood, usual), (*_OUTAGE, *_FLOOD))
    history = year.simulate(_HOURS, start=_SERVERS, seed=seed)
    times = _FIRST_HOUR + history.times.astype("m8[h]")
    labels = "server-" + history.labels.cast(str)
    outage_day, flood_day = (first.astype("M8[D]") for first, _ in PLANTED)
    note = (
        f"simulated, with an outage planted on {outage_day} and a flood of links on {flood_day}; "
        "give a file as DATA to analyze your own history"
    )
    content = Stored(history.table, times, labels, is_net=True)
    return replace(history, content=content, notes=(note,))
