"""`explain` beside remflow and ergmx, on real histories, at scale, and in seeded studies.

NECHAIN_STUDY_RUNS sets the studies' number of runs.
"""

import json
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path

import ergmx
import networkx as nx
import numpy as np
import polars as pl
from scipy.special import gammaln

import nechain as nc
from benchmarks import planted_events as planted
from benchmarks.harness import Figure, best_seconds, peer_python, run_nechain, run_process

STUDY_RUNS = int(os.environ.get("NECHAIN_STUDY_RUNS", "100"))
ACTORS = 20
# About the most events that remflow gets through in two minutes.
REMFLOW_EVENTS = 300
REMFLOW = """
import json, sys, time
import pandas, remflow
events, first = pandas.read_csv(sys.argv[1]), int(sys.argv[2])
if first:
    history = remflow.remify(events, model="actor", ordinal=True)
    table = remflow.remstats(history, receiver_effects="~ inertia() + reciprocity()", first=first)
    print(json.dumps(remflow.remstimate(history, table).receiver_model.coef.tolist()))
else:
    start = time.process_time()
    history = remflow.remify(events, ordinal=True)
    table = remflow.remstats(history, tie_effects="~ inertia() + reciprocity() + otp()")
    remflow.remstimate(history, table)
    print(time.process_time() - start)
"""


def measure(data: Path | None) -> Iterator[Figure]:
    nc.explain(planted.classes(0))
    yield from beside_remflow()
    yield from beside_ergmx()
    if data is not None:
        yield from on_real_histories(data)
    yield from at_scale()
    yield from studies()


def earlier_count(rows: pl.DataFrame, source: str, target: str):
    """A statistic: how many earlier rows went from one column's node to another's."""
    totals = rows.select(
        "time", a="source", b="target", count=pl.col("time").cum_count().over("source", "target")
    )
    return lambda pairs: (
        pairs.select("time", a=source, b=target)
        .join_asof(
            totals, on="time", by=["a", "b"], allow_exact_matches=False, check_sortedness=False
        )["count"]
        .fill_null(0)
    )


def run_remflow(rows: pl.DataFrame, first: int):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "events.csv")
        rows.select(
            time=pl.int_range(1, pl.len() + 1), sender="source", receiver="target"
        ).write_csv(path)
        return json.loads(run_process(peer_python("remflow"), "-c", REMFLOW, path, first).output)


def beside_remflow() -> Iterator[Figure]:
    later = planted.answered(0, ACTORS, REMFLOW_EVENTS).to_frame()[:REMFLOW_EVENTS].drop("event")
    history, mechanisms = planted.contacts(*later), ["repetition", "reciprocity", "closure"]
    rate = len(later) / best_seconds(lambda: nc.explain(history, mechanisms=mechanisms))
    peer = len(later) / run_remflow(later, 0)
    job = f"Three mechanisms, {len(later)} events among {ACTORS} nodes"
    yield Figure(job, rate, "events/s", "remflow", peer, "1,000 times", rate >= 1000 * peer)

    # An opening step brings in every actor, so that the two tools have the same risk sets.
    opening = {"time": 0.0, "source": range(0, ACTORS, 2), "target": range(1, ACTORS, 2)}
    rows = pl.concat([pl.DataFrame(opening), later[:100]])
    statistics = {
        "inertia": earlier_count(rows, "source", "target"),
        "replies": earlier_count(rows, "target", "source"),
    }
    table = nc.explain(planted.contacts(*rows), mechanisms=[], statistics=statistics).table
    for row, peer in zip(
        table.iter_rows(named=True), run_remflow(rows, ACTORS // 2 + 1), strict=True
    ):
        yield agreement(row, "remflow", peer)


def agreement(row, peer: str, estimate: float) -> Figure:
    is_close = abs(row["estimate"] - estimate) < row["error"]
    job = f"Estimate of {row['effect']!r}"
    return Figure(job, row["estimate"], "", peer, estimate, "within one error", is_close)


def beside_ergmx(size=60) -> Iterator[Figure]:
    rng, pairs, graphs = np.random.default_rng(0), np.argwhere(np.tri(size, k=-1)), []
    is_same, is_up = pairs[:, 0] % 2 == pairs[:, 1] % 2, rng.random(len(pairs)) < 0.2
    forms, ends = np.where(is_same, 0.03, 0.01), np.where(is_same, 0.15, 0.3)
    for _ in range(60):
        graph = nx.Graph()
        graph.add_nodes_from((node, {"team": "ab"[node % 2]}) for node in range(size))
        graph.add_edges_from(pairs[is_up].tolist())
        graphs.append(graph)
        draws = rng.random(len(pairs))
        is_up = np.where(is_up, draws > ends, draws < forms)
    terms = "edges + nodematch('team')"
    theirs = ergmx.tergm(graphs, f"Form(~{terms}) + Diss(~{terms})").coef
    table = nc.explain(nc.read(graphs), mechanisms=["attribute:team"]).table
    for effect, part in (("same team", "Form"), ("hazard: same team", "Diss")):
        row = table.row(by_predicate=pl.col("effect") == effect, named=True)
        yield agreement(row, "ergmx", theirs[f"{part}(1)~nodematch.team"])


def on_real_histories(data: Path) -> Iterator[Figure]:
    seconds = min(run_nechain("explain", data / "CollegeMsg.txt").seconds for _ in range(2))
    yield Figure("nechain explain, CollegeMsg", seconds, "s", target="under 5", met=seconds < 5)
    for name in ("CollegeMsg.txt", "out.radoslaw_email_email", "enron.csv.gz"):
        yield from beside_adaptive(name, nc.read(data / name))

    school = nc.read(data / "HighSchool2013_proximity_net.csv.gz").topology()
    people = pl.read_csv(
        data / "HighSchool2013_metadata.txt",
        separator="\t",
        has_header=False,
        infer_schema=False,
        new_columns=["node", "class", "gender"],
    )
    bits = dict(
        nc.explain(school.with_node_attributes(people)).mechanisms["mechanism", "bits"].rows()
    )
    of_class, of_gender = bits["attribute:class"], bits["attribute:gender"]
    yield Figure(
        "High school: class", of_class, "bits", "gender", of_gender, "leads", of_class > of_gender
    )
    joined = nc.explain(school).groups.cast({"node": str}).join(people, on="node")
    shared = planted.normalised_mutual_information(joined["group"], joined["class"])
    yield Figure("High school: groups and classes", shared, "NMI", target="0.9", met=shared >= 0.9)


def beside_adaptive(name: str, history: nc.History) -> Iterator[Figure]:
    rows = history.topology().to_frame().filter(pl.col("source") != pl.col("target"))
    history = nc.History.from_frame(rows, kind="contacts", directed=True)
    found = nc.explain(history)
    ours = sum(row.bits for row in found.verdicts if row.mechanism != "rhythm")
    later = nc.Adaptive().score(history).events().tail(found.held_out_events)
    saving = np.log2(history.nodes * (history.nodes - 1)) - (later["who"] + later["whom"]).mean()
    job = f"Held-out saving over a uniform pair, {name}"
    yield Figure(job, ours, "bits", "adaptive", saving, "85%", ours >= 0.85 * saving)
    # The adaptive model codes a step as a multiset, and `explain` pays for an order.
    steps, copies = (
        later.group_by(keys).len()["len"] for keys in ("time", ["time", "source", "target"])
    )
    order = (gammaln(steps.to_numpy() + 1).sum() - gammaln(copies.to_numpy() + 1).sum()) / np.log(2)
    yield Figure(
        f"{job}, with order paid by both", ours, "bits", "adaptive", saving - order / len(later)
    )


def large_stream(events: int) -> pl.DataFrame:
    """A tenth as many nodes as events, of heavy-tailed activity, with repeats and replies."""
    rng = np.random.default_rng(0)
    weights = rng.lognormal(size=events // 10)
    pairs = rng.choice(len(weights), (events, 2), p=weights / weights.sum())
    echoes = np.flatnonzero(rng.random(events) < 0.4)
    earlier = pairs[np.maximum(echoes - rng.geometric(0.001, len(echoes)), 0)]
    pairs[echoes] = rng.permuted(earlier, axis=1)
    times = 1_600_000_000 + rng.integers(1, 20, events).cumsum()
    return pl.DataFrame({"time": times, "source": pairs[:, 0], "target": pairs[:, 1]})


def at_scale() -> Iterator[Figure]:
    with tempfile.TemporaryDirectory() as folder:
        path, runs = Path(folder, "events.csv"), []
        for events in (100_000, 1_000_000):
            large_stream(events).write_csv(path)
            runs.append(run_nechain("explain", path))
    (tenth, whole), job = runs, "A million events among 100,000 nodes"
    yield Figure(job, whole.seconds, "s", target="under 60", met=whole.seconds < 60)
    yield Figure(job, whole.megabytes, "MB", target="under 2,048", met=whole.megabytes < 2048)
    ratio = whole.cpu_seconds / (10 * tenth.cpu_seconds)
    yield Figure(
        "Its cost per event, over that of a tenth", ratio, "", target="1.5", met=ratio <= 1.5
    )


def studies() -> Iterator[Figure]:
    expectations = {
        "Noise has no mechanism": (planted.noise, lambda present: not present),
        "Classes have groups and no closure": (
            planted.classes,
            lambda present: "groups" in present and "closure" not in present,
        ),
        "Answered messages have reciprocity": (
            planted.answered,
            lambda present: "reciprocity" in present,
        ),
    }
    for job, (stream, is_right) in expectations.items():
        share = 100 * np.mean(
            [is_right(nc.explain(stream(seed)).present) for seed in range(STUDY_RUNS)]
        )
        yield Figure(f"{job}, {STUDY_RUNS} runs", share, "%", target="95", met=share >= 95)

    # The true model has one effect, and every running statistic has a coefficient of 0.
    classes = pl.DataFrame({"node": range(60), "class": ["a", "b", "c"] * 20})
    mechanisms = [
        "attribute:class",
        "activity",
        "popularity",
        "repetition",
        "reciprocity",
        "closure",
    ]
    table = pl.concat(
        nc.explain(
            planted.classes(seed, ratio=3).with_node_attributes(classes), mechanisms=mechanisms
        ).table
        for seed in range(STUDY_RUNS)
    )
    is_planted = pl.col("effect") == "same class"
    covered = table.select(
        is_planted, covered=(is_planted * np.log(3)).is_between(pl.col("lower"), pl.col("upper"))
    )
    for job, planted_effect in (("the planted effect", True), ("the effects that are 0", False)):
        share = 100 * covered.filter(effect=planted_effect)["covered"].mean()
        yield Figure(
            f"95% intervals cover {job}", share, "%", target="about 95", met=91 <= share <= 99
        )
