"""Histories with known changes, and histories that only look as if they might have one."""

from functools import partial

import numpy as np
import polars as pl

import nechain as nc
from benchmarks import planted_events
from benchmarks.planted_events import contacts

MONDAY = 1_700_438_400


def in_turn(*histories):
    """Streams of contacts one after another, and the time at which each later one starts."""
    frames, starts, end = [], [], 0.0
    for history in histories:
        frame = history.to_frame().select(pl.col("time") + end + 1, "source", "target")
        frames.append(frame)
        starts.append(frame["time"].min())
        end = frame["time"].max()
    joined = pl.concat(frames)
    return nc.History.from_frame(joined, kind="contacts", directed=history.directed), starts[1:]


def communities(seed, changes=(30,), steps=60, nodes=60, kept=0.0, as_contacts=False):
    """Snapshots of four communities, which are reshuffled at some steps.

    Each pair keeps its state from the step before with probability `kept`.
    """
    rng = np.random.default_rng(seed)
    pairs = np.argwhere(np.tri(nodes, k=-1))
    is_up, rows = np.zeros(len(pairs), bool), []
    for step in range(steps):
        if step == 0 or step in changes:
            groups = rng.permutation(nodes) % 4
        is_drawn = rng.random(len(pairs)) < np.where(np.ptp(groups[pairs], axis=1), 0.02, 0.25)
        is_up = np.where(rng.random(len(pairs)) < kept * (step > 0), is_up, is_drawn)
        rows.append(np.column_stack([np.full(is_up.sum(), step), pairs[is_up]]))
    times, sources, targets = np.vstack(rows).T
    if as_contacts:
        return contacts(times + rng.random(len(times)), sources, targets, directed=False)
    return nc.from_snapshots(pl.DataFrame({"time": times, "source": sources, "target": targets}))


def bursty(seed, nodes=60, events=2000):
    """Random pairs, each of which has a burst of contacts of a heavy-tailed length."""
    rng = np.random.default_rng(seed)
    lengths = np.minimum(rng.zipf(2.0, events), 30)
    owner = np.repeat(np.arange(events), lengths)[:events]
    times = rng.exponential(300, events).cumsum()[owner] + rng.exponential(600, events)
    return contacts(times, *rng.integers(nodes, size=(2, events))[:, owner])


def daily(seed, nodes=60, events=2000, days=8):
    """Answered messages with nights, a peak at noon, and more replies in the afternoon."""
    rng = np.random.default_rng(seed)
    hours = rng.triangular(8, 12, 19, events)
    times = MONDAY + 86_400 * rng.integers(days, size=events) + 3600 * hours
    sources, targets = rng.integers(nodes, size=(2, events))
    replies = rng.random(events) < np.where(hours > 13, 0.6, 0.2)
    return contacts(
        np.append(times, times[replies] + rng.exponential(900, replies.sum())),
        np.append(sources, targets[replies]),
        np.append(targets, sources[replies]),
    )


def popular(seed, nodes=60, events=2000, exponent=1.0):
    """Independent contacts, whose targets have Zipf's law."""
    rng = np.random.default_rng(seed)
    weights = np.arange(1.0, nodes + 1) ** -exponent
    targets = rng.choice(nodes, events, p=weights / weights.sum())
    return contacts(
        rng.exponential(300, events).cumsum(), rng.integers(nodes, size=events), targets
    )


def growing(seed, events=3000):
    """Preferential attachment, with two links for each new node."""
    chain = nc.Chain(nc.Schedule.constant(), nc.laws.BarabasiAlbert(2))
    return chain.simulate(events // 2, seed=seed)


def spreading(seed, events=3000):
    """Contacts among a steadily growing number of nodes, at a rate that grows with it."""
    rng = np.random.default_rng(seed)
    times = np.sort(np.sqrt(rng.random(events)))
    return contacts(times, *rng.integers(10 + 200 * times, size=(2, events)))


def ending(seed, change=60):
    """Snapshots of independent ties, which last twice as long from one step on."""
    steps = iter(range(2 * change))
    return planted_events.switching(
        seed, steps=2 * change, off=lambda _: 0.4 if next(steps) < change else 0.2
    )


def closing_later(seed, nodes=600, change=2500):
    """Random contacts. From one on, 40% join a node to a partner of one of its partners."""
    rng = np.random.default_rng(seed)
    partners, pairs = [[] for _ in range(nodes)], rng.integers(nodes, size=(2 * change, 2))
    for time, pair in enumerate(pairs):
        if time >= change and partners[pair[0]] and rng.random() < 0.4:
            pair[1] = rng.choice(partners[rng.choice(partners[pair[0]])])
        partners[pair[0]].append(pair[1])
        partners[pair[1]].append(pair[0])
    return contacts(np.arange(len(pairs)), *pairs.T, directed=False)


def rescaled(history, factor):
    """The same contacts in another unit of time."""
    frame = history.to_frame()
    return contacts(frame["time"] * factor, frame["source"], frame["target"], history.directed)


def _two(first, second):
    return lambda seed: in_turn(first(2 * seed), second(2 * seed + 1))


# By mechanism: from a seed to a history in which it changes, and the time of the change.
CHANGED = {
    "reciprocity": _two(partial(planted_events.answered, share=0.1), planted_events.answered),
    "closure": lambda seed: (closing_later(seed), [2500]),
    "popularity": _two(partial(popular, exponent=0.5), popular),
    "repetition": _two(planted_events.noise, bursty),
    "persistence": lambda seed: (ending(seed), [60]),
}
