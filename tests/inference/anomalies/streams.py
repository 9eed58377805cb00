"""Small histories with nothing wrong, and ways to plant something in them."""

import numpy as np
import polars as pl

import nechain as nc

CHAIN = nc.ErdosRenyiChain(nc.Schedule.of_size(80, 0.5, 0.3), q=0.1)
START = 1_600_000_000


def messages(seed, count=3000):
    random = np.random.default_rng(seed)
    weights = 1 / np.arange(1, 61)
    source = random.choice(60, count, p=weights / weights.sum())
    target = (source + random.geometric(0.3, count)) % 60
    time = START + np.cumsum(random.exponential(60, count)).astype(int)
    frame = pl.DataFrame({"time": time, "source": source, "target": target})
    return frame.with_columns(pl.col("source", "target").cast(pl.String))


def with_rows(frame, **columns):
    added = pl.DataFrame(columns).cast({name: frame.schema[name] for name in columns})
    return pl.concat([frame, added], how="diagonal").sort("time", maintain_order=True)


def contacts(frame):
    return nc.History.from_frame(frame, kind="contacts", directed=True)


def events(frame):
    return nc.History.from_frame(frame, kind="events", directed=False)


def snapshots(seed, count=60):
    """Each pair of 50 nodes flips by itself."""
    random, (source, target) = np.random.default_rng(seed), np.triu_indices(50, 1)
    up, frames = random.random(len(source)) < 0.15, []
    for time in range(count):
        up ^= random.random(len(source)) < np.where(up, 0.04, 0.007)
        frames.append(pl.DataFrame({"time": time, "source": source[up], "target": target[up]}))
    return pl.concat(frames).with_columns(pl.col("source", "target").cast(pl.String))


def collapsed(frame, time):
    """Snapshots in which the nodes 0 to 19 are gone from a time on."""
    stay = pl.min_horizontal(pl.col("source", "target").cast(int)) >= 20
    return frame.filter((pl.col("time") < time) | stay)


def with_mass_removal(seed, time=600):
    history = CHAIN.simulate(1000, seed=seed)
    gone = sorted(history.at(time))[:40]
    return with_rows(history.to_frame(), time=time, event="remove_node", source=gone), gone
