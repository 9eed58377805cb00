"""Streams of events with a known mechanism, or with none."""

import numpy as np
import polars as pl

import nechain as nc


def contacts(times, sources, targets, directed=True):
    frame = pl.DataFrame({"time": times, "source": sources, "target": targets})
    frame = frame.filter(pl.col("source") != pl.col("target"))
    return nc.History.from_frame(frame, kind="contacts", directed=directed)


def noise(seed, nodes=60, events=2000, directed=True):
    """Uniform random contacts at the times of a Poisson process."""
    rng = np.random.default_rng(seed)
    times = rng.exponential(300, events).cumsum()
    return contacts(times, *rng.integers(nodes, size=(2, events)), directed)


def classes(seed, nodes=60, events=2000, count=3, ratio=8, directed=True):
    """Independent contacts, `ratio` times as likely within a class. Node i is in i % count."""
    rng = np.random.default_rng(seed)
    sources, targets = rng.integers(nodes, size=(2, 2 * ratio * events))
    chance = np.where(sources % count == targets % count, 1, 1 / ratio)
    kept = np.flatnonzero(rng.random(len(chance)) < chance)[:events]
    times = rng.exponential(300, len(kept)).cumsum()
    return contacts(times, sources[kept], targets[kept], directed)


def answered(seed, nodes=60, events=1400, share=0.4):
    """Uniform random messages, a share of which are answered after about half an hour."""
    rng = np.random.default_rng(seed)
    times = rng.exponential(300, events).cumsum()
    sources, targets = rng.integers(nodes, size=(2, events))
    replies = rng.random(events) < share
    return contacts(
        np.append(times, times[replies] + rng.exponential(1800, replies.sum())),
        np.append(sources, targets[replies]),
        np.append(targets, sources[replies]),
    )


def closing(seed, nodes=600, events=2500, share=0.4):
    """Undirected contacts, a share of which join two partners of a node that had not met."""
    rng = np.random.default_rng(seed)
    partners, pairs = [[] for _ in range(nodes)], []
    while len(pairs) < events:
        source, target = rng.integers(nodes, size=2)
        if partners[source] and rng.random() < share:
            target = rng.choice(partners[rng.choice(partners[source])])
        if source != target:
            pairs.append((source, target))
            partners[source].append(target)
            partners[target].append(source)
    return contacts(np.arange(events), *np.array(pairs).T, directed=False)


def switching(seed, nodes=30, steps=120, on=0.02, off=lambda age: 0.25, directed=False):
    """Snapshots of pairs that switch on and off independently, off by a function of age."""
    rng = np.random.default_rng(seed)
    pairs = np.argwhere(~np.eye(nodes, dtype=bool) if directed else np.tri(nodes, k=-1))
    ages, rows = np.zeros(len(pairs), int), []
    for step in range(steps):
        draws = rng.random(len(pairs))
        ages = np.where(ages > 0, (ages + 1) * (draws >= off(ages)), draws < on)
        rows += [(step, *pair) for pair in pairs[ages > 0]]
    frame = pl.DataFrame(np.array(rows), ["time", "source", "target"], orient="row")
    return nc.from_snapshots(frame, directed=directed)


def normalised_mutual_information(first, second):
    """The information that two labellings share, over the mean of their entropies."""
    frame = pl.DataFrame({"first": first, "second": second})
    alone, also_alone, joint = (
        frame.group_by(keys).len()["len"].entropy() for keys in ("first", "second", frame.columns)
    )
    return 2 - 2 * joint / (alone + also_alone)
