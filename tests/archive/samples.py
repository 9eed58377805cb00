"""Random histories and tables, and ways to take an archive apart."""

import io

import numpy as np
import polars as pl
from hypothesis import strategies as st

import nechain as nc
from nechain.archive.container import read_records, write_records

EVENTS = ["add_node", "remove_node", "add_edge", "add_edge", "add_edge", "remove_edge", "tick"]
CLOCKS = [
    lambda steps: steps,
    lambda steps: 1_700_000_000_123_456_789 + 20 * steps,
    lambda steps: steps / 4 - 2,
    lambda steps: np.sqrt(steps),
    lambda steps: np.datetime64("1969-12-25") + steps,
    lambda steps: np.datetime64("2024-03-01T10:30:00.000001") + 60_000_000 * steps,
]
NAMINGS = [
    list(range(7)),
    [-(2**63), 2**63 - 1, 0, 5, -3, 9, 10],
    ["9", "10", "11", "2", "1", "100", "-4"],
    ["007", "7", "NA", "a,b", "é", 'x"y', "#1"],
]


def random_frame(seed, count, *, nodes=7, steps=12, events=None):
    """Rows of time, source, target and perhaps event, with whole numbers for times and labels."""
    random = np.random.default_rng(seed)
    frame = pl.DataFrame(
        {
            "time": np.sort(random.integers(0, steps, count)),
            "source": random.integers(0, nodes, count),
            "target": random.integers(0, nodes, count),
        }
    )
    if events is None:
        return frame
    event = pl.col("event")
    return frame.with_columns(event=pl.Series(random.choice(events, count))).with_columns(
        source=pl.when(event != "tick").then("source"),
        target=pl.when(~event.is_in(["tick", "add_node", "remove_node"])).then("target"),
    )


@st.composite
def frames(draw, kind):
    """A table of one kind, with loops, repeats, returning nodes and contradictions."""
    seed, count = draw(st.integers(0, 10**6)), draw(st.integers(1, 70))
    events = draw(st.sampled_from([EVENTS, [*EVENTS, "contact"]])) if kind == "events" else None
    frame = random_frame(seed, count, steps=draw(st.sampled_from([2, 12, 90])), events=events)
    clock, names = draw(st.sampled_from(CLOCKS)), pl.Series(draw(st.sampled_from(NAMINGS)))
    steps = frame["time"].to_numpy()
    frame = frame.with_columns(
        time=pl.Series(clock(steps)),
        source=names.gather(frame["source"]),
        target=names.gather(frame["target"]),
    )
    if kind != "spells":
        return frame
    lengths = np.random.default_rng(seed).integers(0, 6, count)
    ends = pl.Series(clock(steps + lengths)).set(pl.Series(lengths == 5), None)
    return frame.rename({"time": "start"}).with_columns(end=ends)


@st.composite
def sources(draw):
    """A table of any kind, and the options to read it with."""
    kind = draw(st.sampled_from(["contacts", "events", "events", "spells", "snapshots"]))
    options = {"kind": kind, "directed": draw(st.booleans()), "multigraph": draw(st.booleans())}
    return draw(frames(kind)), options


def histories():
    return sources().map(lambda source: nc.read(source[0], **source[1]))


def in_parts(frame, count):
    """The rows cut between steps."""
    rank = pl.col("time").rank("dense") - 1
    numbered = frame.with_columns(part=count * rank // (rank.max() + 1))
    return numbered.partition_by("part", include_key=False)


def graphs(history):
    """The nodes and edges after each step, which `==` takes for granted."""
    ends = tuple if history.directed else sorted
    return [
        (sorted(map(str, graph)), sorted(ends(map(str, edge)) for edge in graph.edges()))
        for graph in history
    ]


def records_of(archive):
    return list(read_records(io.BytesIO(archive)))


def tags_of(archive):
    return "".join(chr(record.tag) for record in records_of(archive))


def archive_of(records):
    """Records under correct checksums."""
    stream = io.BytesIO()
    write_records(records, stream)
    return stream.getvalue()
