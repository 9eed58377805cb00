"""Histories long enough to reach pools, co-recipient sets and sweeps, unlike the small tables.

They come from `random.random` alone, whose sequence Python promises to keep.
"""

from random import Random

import polars as pl

import nechain as nc


def contacts(rows):
    frame = pl.DataFrame(rows, ["time", "source", "target"], orient="row")
    return nc.History.from_frame(frame, kind="contacts", directed=True)


def messages():
    draw, rows, time = Random(1).random, [], 1_700_000_000
    for step in range(1500):
        time += 1 + int(3000 * draw() ** 4)
        source = int((20 + step / 5) * draw() ** 2)
        group = int(8 * draw())
        for _ in range(1 + int(6 * draw() ** 3)):
            target = 7 * group + int(5 * draw()) if draw() < 0.7 else int(300 * draw() ** 2)
            rows.append((time, source, target))
    return contacts(rows)


def flickering(seed, nodes, ticks, changes):
    """The pairs that are up at each tick."""
    draw, up, known = Random(seed).random, [], []
    for tick in range(ticks):
        up = [pair for pair in up if draw() > changes / (len(up) + changes)]
        for _ in range(changes):
            known.append((int(nodes * draw()), nodes + int(nodes * draw() ** 2)))
            up.append(known[int(len(known) * draw() ** 0.3)])
        up = sorted(set(up))
        yield from ((20 * tick, *pair) for pair in up)


def samples():
    return contacts(list(flickering(2, 30, 900, 1)))


def snapshots():
    rows = pl.DataFrame(
        list(flickering(3, 100, 25, 60)), ["time", "source", "target"], orient="row"
    )
    return nc.read(rows, kind="snapshots", directed=False)
