"""Anomaly scores, alerts and forecasts: what they find, and how often they cry wolf."""

import json
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl
from sklearn.metrics import roc_auc_score

import nechain as nc
from benchmarks import incidents, midas
from benchmarks.harness import Figure, best_seconds, run_nechain
from nechain.inference.anomalies.monitor import Monitor
from nechain.inference.anomalies.stretches import Stretch
from nechain.inference.surprise import SurpriseTables

# The days on which as733 loses over a fifth of its nodes.
COLLAPSES = np.array(
    [
        *("1998-05-20", "1998-12-29", "1999-07-08", "1999-08-12", "1999-08-29"),
        *("1999-08-31", "1999-11-09", "1999-11-12", "1999-12-08"),
    ],
    "datetime64[D]",
)
LENGTHS = (300, 800, 2000, 5000)
NULL_HISTORIES = 200
SERVICE_RUNS = 100
FORECASTS = 150
# By file: how many steps ahead it is forecast.
HORIZONS = {
    "ripgrep_deps_events.csv": 3,
    "ht2009_15min.gexf.gz": 4,
    "hospital_lyon_contacts.dat.gz": 100,
    "soc-sign-bitcoinalpha.csv.gz": 20,
    "out.radoslaw_email_email": 500,
}
ORIGINS = 20
FILLING = nc.ErdosRenyiChain(nc.Schedule.of_size(100, 0.5, 0.3), q=0.1)
CHAINS = (
    FILLING,
    nc.ErdosRenyiChain(add=[0.5, 0.3, 0], remove=[0, 0.3, 0.4], q=0.8),
    nc.ErdosRenyiChain(nc.Schedule.of_size(30, 0.03, 0.02), q=0.3),
    nc.Chain(nc.Schedule.of_size(60, 0.35, 0.35), nc.laws.Independent(0.2), rate=2.0),
    nc.Chain(nc.Schedule.constant(), nc.laws.BarabasiAlbert(2)),
    nc.Chain(
        nc.Schedule.of_size(5000, 0.3, 0.1, add_edge=0.3, remove_edge=0.2),
        nc.laws.Attach(nc.laws.NegativeBinomial(3.0, 0.7), nc.laws.Preferential()),
    ),
)


def measure(data: Path | None) -> Iterator[Figure]:
    """Every figure of this suite."""
    if data is not None:
        yield from _attack_scores(data)
        yield from _attack_alerts(data)
        yield from _collapses(data)
        yield from _real_coverage(data)
    yield from _service_calls()
    yield from _false_alarms()
    yield from _planted()
    yield from _coverage()
    yield from _speed()


def _attack_scores(data: Path) -> Iterator[Figure]:
    rows = pl.read_parquet(data / "darpa.parquet")
    history, ends = _contacts(rows.drop("attack")), ["time", "source", "target"]
    scores = rows.join(nc.score_anomalies(history), ends, "left", maintain_order="left")["anomaly"]
    peer = midas.filtering_scores(history)
    is_attack = rows["attack"].is_not_null().to_numpy()
    for name, kept in (
        ("all rows", slice(None)),
        ("without neptune", rows["attack"].ne_missing("neptune").to_numpy()),
    ):
        own, other = (
            roc_auc_score(is_attack[kept], each[kept]) for each in (scores.to_numpy(), peer)
        )
        job = f"DARPA, score_anomalies, {name}"
        yield Figure(job, own, "AUC", "MIDAS-F", other, "above it", own > other)
    seconds = best_seconds(lambda: nc.score_anomalies(history))
    for name, work, repeats, most in (
        ("MIDAS-F", midas.filtering_scores, 3, 5),
        ("surprise", nc.surprise, 1, 1.3),
    ):
        other = best_seconds(partial(work, history), repeats)
        met = seconds <= most * other
        yield Figure("DARPA, score_anomalies", seconds, "s", name, other, f"at most {most}x", met)


def _attack_alerts(data: Path) -> Iterator[Figure]:
    """An episode is one attack's rows with gaps of at most an hour. A true alert holds 50 rows."""
    rows = pl.read_parquet(data / "darpa.parquet")
    attacks = rows.drop_nulls()
    begins = (pl.col("time").diff() > pl.duration(hours=1)).fill_null(True)
    episodes = (
        attacks.group_by("attack", begins.cum_sum().over("attack").alias("episode"))
        .agg(start=pl.min("time"), end=pl.max("time"), rows=pl.len())
        .filter(pl.col("rows") >= 1000)
    )
    with tempfile.TemporaryDirectory() as folder:
        rows.drop("attack").write_csv(path := Path(folder, "darpa.csv"))
        lines = map(json.loads, run_nechain("watch", path).output.splitlines())
    found = {
        "nechain watch": [line for line in lines if line["type"] != "end"],
        "find_atypical": nc.find_atypical(_contacts(rows.drop("attack"))),
    }
    for name, alerts in found.items():
        starts, ends = (
            np.array([each[key] for each in alerts], "M8[us]") for key in ("start", "end")
        )
        firsts, lasts = (episodes[key].to_numpy()[:, None] for key in ("start", "end"))
        touched = int(((starts <= lasts) & (ends >= firsts)).any(axis=1).sum())
        job = f"DARPA, {name}: large episodes touched, of {len(episodes)}"
        yield Figure(job, touched, "", target=">= 50", met=touched >= 50)
        times = attacks["time"].to_numpy()
        true = 100 * np.mean(times.searchsorted(ends, "right") - times.searchsorted(starts) >= 50)
        job = f"DARPA, {name}: true alerts, of {len(alerts)}"
        yield Figure(job, true, "%", target=">= 80", met=true >= 80)


def _service_calls() -> Iterator[Figure]:
    """Each incident begins at a random time of day 11, in a copy of a watch that got so far."""
    found, alarms = dict.fromkeys(incidents.INCIDENTS, 0), {"atypical": 0, "new": 0}
    for seed in range(SERVICE_RUNS):
        calls, watch = incidents.service_calls(seed), nc.Watch()
        day = incidents.START + 10 * incidents.DAY
        alerts = watch.feed(calls.filter(pl.col("time") < day)).alerts
        start, calls = day + seed * 7919 % incidents.DAY, calls.filter(pl.col("time") >= day)
        with tempfile.TemporaryDirectory() as folder:
            watch.save(state := Path(folder, "state"))
            for name in found:
                incident = incidents.planted(calls, name, start)
                rows = incident.calls.filter(pl.col("time") < incident.deadline + incidents.HOUR)
                raised = nc.Watch.load(state).feed(rows, whole=True).alerts
                found[name] += any(map(incident.is_reported_by, raised))
        alerts += watch.feed(calls, whole=True).alerts
        for kind in alarms:
            alarms[kind] += any(alert.type == kind for alert in alerts)
    for name, count in found.items():
        job = f"service calls, {name}: found by the watch, of {SERVICE_RUNS}"
        yield Figure(job, count, "", target=">= 95", met=count >= 0.95 * SERVICE_RUNS)
    job, count = f"service calls, no incident: runs of {SERVICE_RUNS} with", alarms["atypical"]
    yield Figure(f"{job} an alarm", count, "", "stated rate", 1, "<= 3", count <= 3)
    yield Figure(f"{job} a first node or pair", alarms["new"], "")


def _collapses(data: Path) -> Iterator[Figure]:
    history = nc.read(data / "as733.tar.xz")
    first = nc.find_atypical(history)[:20]
    found = sum(any(part.start <= day <= part.end for part in first) for day in COLLAPSES)
    covered = 100 * sum(stretch.steps for stretch in first) / len(history.times)
    yield Figure("as733 collapses in the first 20 stretches", found, "", target="9", met=found == 9)
    yield Figure("as733 days that those cover", covered, "%", target="< 15", met=covered < 15)


def _messages(seed: int, count: int, *, is_bursty: bool = False) -> pl.DataFrame:
    random, weights = np.random.default_rng(seed), 1 / np.arange(1, 81)
    source = random.choice(80, count, p=weights / weights.sum())
    gaps = random.lognormal(3, 1.8, count) if is_bursty else random.exponential(60, count)
    target = (source + random.geometric(0.3, count)) % 80
    times = 1_600_000_000 + np.cumsum(gaps).astype(np.int64)
    return pl.DataFrame({"time": times, "source": source, "target": target})


def _contacts(frame: pl.DataFrame) -> nc.History:
    return nc.History.from_frame(frame, kind="contacts", directed=True)


def _snapshots(seed: int, count: int, spread: float) -> pl.DataFrame:
    """Pairs flip by themselves, at a rate that varies log-normally from day to day."""
    random, (source, target) = np.random.default_rng(seed), np.triu_indices(60, 1)
    up, frames = random.random(len(source)) < 0.1, []
    for day in range(count):
        rates = np.where(up, 0.045, 0.005) * random.lognormal(0, spread)
        up ^= random.random(len(source)) < rates
        frames.append(pl.DataFrame({"time": day, "source": source[up], "target": target[up]}))
    return pl.concat(frames)


def _plain_history(number: int) -> nc.History:
    """Ten kinds in turn, each at four lengths."""
    kind, length = number % 10, LENGTHS[number // 10 % len(LENGTHS)]
    if kind < len(CHAINS):
        return CHAINS[kind].simulate(length, seed=number)
    if kind < len(CHAINS) + 2:
        return _contacts(_messages(number, length, is_bursty=kind % 2 == 1))
    return nc.from_snapshots(_snapshots(number, length // 12, kind % 2 / 2), directed=False)


def _monitored(tables: SurpriseTables, rate: float) -> list[Stretch]:
    monitor = Monitor(rate, directed=tables.history.directed)
    return monitor.feed(tables.history, tables.surprise).alerts


def _false_alarms() -> Iterator[Figure]:
    alarms = {("batch", 0.01): 0, ("batch", 0.05): 0, ("watch", 0.01): 0}
    for number in range(NULL_HISTORIES):
        tables = nc.surprise(_plain_history(number))
        for way, rate in alarms:
            alarms[way, rate] += bool(
                tables.atypical(false_alarm_rate=rate)
                if way == "batch"
                else _monitored(tables, rate)
            )
    for (way, rate), count in alarms.items():
        expected = NULL_HISTORIES * rate
        most = int(expected + 2.5 * np.sqrt(expected))
        job = f"{way} at rate {rate}: plain histories flagged, of {NULL_HISTORIES}"
        yield Figure(job, count, "", "stated rate", expected, f"<= {most}", count <= most)


def _with_anomaly(kind: str, seed: int) -> tuple[nc.History, int, int]:
    """A history, and the first and last time of what was planted in it."""
    random = np.random.default_rng(seed)
    if kind in ("mass removal", "stuck feed"):
        frame = _snapshots(seed, 100, 0.3)
        if kind == "mass removal":
            frame = frame.filter((pl.col("time") < 60) | (pl.col("source") >= 15))
            return nc.from_snapshots(frame, directed=False), 60, 60
        stuck = [frame.filter(time=59).with_columns(time=day) for day in range(60, 66)]
        frame = pl.concat([frame.filter(~pl.col("time").is_between(60, 65)), *stuck])
        return nc.from_snapshots(frame, directed=False), 60, 65
    frame = _messages(seed, 4000)
    times = frame["time"][2500] + np.arange(150) * (15 if kind == "bot" else 4)
    ends = np.tile([[70], [7]], 150) if kind == "bot" else random.integers(0, 80, (2, 150))
    planted = pl.DataFrame({"time": times, "source": ends[0], "target": ends[1]})
    return _contacts(pl.concat([frame, planted])), times[0], times[-1]


def _planted() -> Iterator[Figure]:
    for kind in ("mass removal", "stuck feed", "burst", "bot"):
        found = 0
        for seed in range(20):
            history, start, end = _with_anomaly(kind, seed)
            found += any(
                top.start <= end and top.end >= start for top in nc.find_atypical(history)[:1]
            )
        yield Figure(f"planted {kind} ranked first, of 20", found, "")


def _coverage() -> Iterator[Figure]:
    """The past is 1,000 steps of a chain, and the truth is 20 steps later."""
    inside = {"the true chain": 0, "the default model": 0, "the adaptive model": 0}
    for seed in range(FORECASTS):
        chain = (FILLING, CHAINS[-1])[seed % 2]
        whole = chain.simulate(1020, seed=seed)
        past, truth = whole.between(None, 1000), whole.track("edges")[-1]
        for name, model in zip(inside, (chain, None, nc.Adaptive()), strict=True):
            made = nc.forecast(past, "edges", steps=20, model=model, runs=19, seed=seed)
            inside[name] += bool(made["edges"]["lower"][-1] <= truth <= made["edges"]["upper"][-1])
    for name, count in inside.items():
        yield _held(name, count, FORECASTS)


def _real_coverage(data: Path) -> Iterator[Figure]:
    """Forecasts of the edges, from evenly spaced points in the last two thirds of each history."""
    inside = 0
    for name, steps in HORIZONS.items():
        whole = nc.read(data / name)
        edges = whole.track("edges")
        for now in np.linspace(len(edges) // 3, len(edges) - steps - 1, ORIGINS).astype(int):
            past = whole.between(None, whole.times[now])
            end = nc.forecast(past, "edges", steps=steps, runs=39, seed=now)["edges"][-1]
            inside += end["lower"].item() <= edges[now + steps] <= end["upper"].item()
    yield _held("real histories", inside, ORIGINS * len(HORIZONS))


def _held(name: str, count: int, forecasts: int) -> Figure:
    share, margin = 100 * count / forecasts, 250 * np.sqrt(0.9 * 0.1 / forecasts)
    job = f"90% intervals of {name} that hold the truth"
    return Figure(job, share, "%", target=f"90 ± {margin:.0f}", met=abs(share - 90) <= margin)


def _speed() -> Iterator[Figure]:
    frame = _messages(0, 100_000)
    history = _contacts(frame)
    start = time.process_time()
    tables = nc.surprise(history)
    scoring = time.process_time() - start
    yield Figure("scan 100,000 messages", best_seconds(tables.atypical), "s", "scoring", scoring)

    def watch() -> None:
        watching = nc.Watch()
        for rows in frame.iter_slices(10_000):
            watching.feed(rows)

    yield Figure("watch 100,000 messages", best_seconds(watch, 1), "s", "scoring", scoring)
