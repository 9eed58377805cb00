"""Link prediction on public benchmarks, and the detection of planted contacts."""

import time
import warnings
from collections.abc import Callable, Iterator
from itertools import combinations
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl
from aberrant.model.graph import MIDAS, AnoEdgeL
from scipy.sparse import coo_matrix
from sklearn.cluster import SpectralClustering
from sklearn.metrics import roc_auc_score

import nechain as nc
from benchmarks.harness import Figure
from nechain.history.history import History
from nechain.inference.link_evaluation import (
    BATCH,
    HeldOutLinks,
    Links,
    average_precision,
    reciprocal_ranks,
)

SEEDS = range(5)
HOUR = 3600
RANKED_AT_ONCE = 500
COLUMNS = ["time", "source", "target", "weight"]


class Stream(NamedTuple):
    """Rows of (time, source, target) and perhaps a weight, in order of time."""

    rows: np.ndarray
    directed: bool = True


def as_frame(rows: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=COLUMNS[: rows.shape[1]], orient="row")


def contacts(frame: pl.DataFrame, directed: bool = True) -> History:
    return History.from_frame(frame, kind="contacts", directed=directed)


def log_probabilities(stream: Stream, queries: np.ndarray) -> np.ndarray:
    history = contacts(as_frame(stream.rows), stream.directed)
    return nc.Adaptive().score_pairs(history, as_frame(queries), given_source=False)


def load(path: Path, columns: tuple[int, ...], **options: object) -> np.ndarray:
    rows = np.loadtxt(path, usecols=columns, comments="%", **options).astype(np.int64)
    return rows[np.argsort(rows[:, 0], kind="stable")]


def precisions(name: str, history: History, targets: dict[str, float | None]) -> Iterator[Figure]:
    """Average precision against each kind of negative named, learning and then frozen."""
    held = HeldOutLinks(history)
    draws = {"random": held.random_negatives, "historical": held.historical_negatives}
    training_end = history.times[held.links.step[int(0.7 * len(held.links.step))]]
    slowest = 0.0

    def percent(scores: np.ndarray) -> float:
        true, *negatives = scores.reshape(len(SEEDS) + 1, -1)
        return 100 * float(np.mean([average_precision(true, false) for false in negatives]))

    for kind, target in targets.items():
        parts = [held.tested, *(draws[kind](np.random.default_rng(seed)) for seed in SEEDS)]
        links = Links._make(np.concatenate(column) for column in zip(*parts, strict=True))
        peer = percent(held.recency(links))
        for case, until in ((kind, None), (f"{kind}, frozen", training_end)):
            start, model = time.process_time(), nc.Adaptive(learn_until=until)
            scores = model.score_pairs(history, held.queries(links), given_source=kind == "random")
            slowest = max(slowest, time.process_time() - start)
            least = target if until is None else None
            yield at_least(f"{name}, {case}", percent(scores), "AP", least, "recency", peer)
    yield Figure(f"{name}, the slowest run", slowest, "s", target="under 30", met=slowest < 30)


def ranks(
    frame: pl.DataFrame, tested: pl.DataFrame, until: int | None, among: pl.Series
) -> tuple[np.ndarray, float]:
    """The filtered reciprocal rank of each tested row among some nodes, and the model's seconds.

    A row is predicted from the events before its time `asked`.
    """
    history = contacts(frame)
    keys = [name for name in ("time", "source", "edge_type") if name in frame.columns]
    queries = tested.unique(keys, maintain_order=True).with_row_index("query")
    start = time.process_time()
    table = nc.Adaptive(learn_until=until).score_targets(
        history, queries.with_columns(time="asked")
    )
    seconds = time.process_time() - start
    nodes = history.labels.to_frame("target").with_row_index("column")
    nodes = nodes.filter(pl.col("target").is_in(among.implode())).with_row_index("place")
    rows = tested.join(queries.select("query", *keys), keys, maintain_order="left")
    rows = rows.join(nodes, "target", maintain_order="left")
    rows = rows.with_columns(others=pl.col("place").over("query", mapping_strategy="join"))
    found = []
    for part in rows.iter_slices(RANKED_AT_ONCE):
        scores = table[part["query"].to_numpy()][:, nodes["column"].to_numpy()]
        is_true = np.zeros(scores.shape, np.bool_)
        is_true[*part.with_row_index().explode("others").select("index", "others").to_numpy().T] = (
            True
        )
        found.append(reciprocal_ranks(scores, part["place"].to_numpy(), is_true))
    return np.concatenate(found), seconds


def edit_ranks(frame: pl.DataFrame) -> Iterator[Figure]:
    """Wikipedia's pages, as in tgbl-wiki."""
    frame = frame.with_columns(is_new=pl.struct("source", "target").is_first_distinct())
    tested = frame.filter(pl.col("time") > frame["time"].quantile(0.85)).with_columns(asked="time")
    frame, pages = frame.drop("is_new"), frame["target"].unique()
    found, seconds = ranks(frame, tested, None, pages)
    yield at_least("Wikipedia", found.mean(), "MRR", 0.84, "best published", 0.827)
    yield Figure(
        "Wikipedia, pairs that never met", found[tested["is_new"].to_numpy()].mean(), "MRR"
    )
    yield Figure("Wikipedia, ranking all nodes for all test edits", seconds, "s")
    frozen, _ = ranks(frame, tested, int(frame["time"].quantile(0.7)), pages)
    yield at_least("Wikipedia, frozen", frozen.mean(), "MRR", None, "best published", 0.827)
    batches = tested.with_columns(asked=pl.col("time").min().over(pl.int_range(pl.len()) // BATCH))
    found, _ = ranks(frame, batches, None, pages)
    yield at_least(
        "Wikipedia, from each batch's start", found.mean(), "MRR", None, "best published", 0.827
    )


def fact_ranks(name: str, path: Path, least: float, published: float) -> Iterator[Figure]:
    """A temporal knowledge graph, with each fact's inverse under a type of its own."""
    facts = pl.read_csv(path).rename({"type": "edge_type"})
    inverses = facts.with_columns(
        source="target", target="source", edge_type=-1 - pl.col("edge_type")
    )
    facts = pl.concat([facts, inverses])
    tested = facts.filter(split="test").with_columns(asked="time")
    for case, until in (
        (name, None),
        (f"{name}, frozen", facts.filter(split="train")["time"].max()),
    ):
        found, seconds = ranks(facts.drop("split"), tested, until, facts["target"].unique())
        target = least if until is None else None
        yield at_least(case, 100 * found.mean(), "MRR", target, "best published", published)
        if until is None:
            yield Figure(
                f"{name}, all test queries", seconds, "s", target="under 60", met=seconds < 60
            )


def link_prediction(data: Path, college: np.ndarray) -> Iterator[Figure]:
    def both(
        random: float | None = None, historical: float | None = None
    ) -> dict[str, float | None]:
        return {"random": random, "historical": historical}

    edits, votes = (pl.read_csv(data / f"{name}.csv.gz") for name in ("wikipedia_edits", "canparl"))
    senate = as_frame(load(data / "LegisEdgelist.txt", (0, 1, 2, 3), delimiter=","))
    yield from precisions("CollegeMsg", contacts(as_frame(college)), both(98.0, 96.8))
    yield from precisions("Enron", contacts(pl.read_csv(data / "enron.csv.gz")), both(94.4, 90.5))
    dates = pl.date(pl.col("time"), 1, 1)
    units = {"years": pl.col("time"), "dates": dates, "Unix seconds": dates.dt.epoch("s")}
    for unit, times in units.items():
        history = contacts(votes.with_columns(time=times))
        yield from precisions(f"Canadian Parliament in {unit}", history, both(80.1, 78))
    yield from precisions("US Senate", contacts(senate), both(78.8, 91.2))
    yield from precisions("Wikipedia", contacts(edits), both(99.35, 93.5))
    radoslaw = load(data / "out.radoslaw_email_email", (3, 0, 1))
    yield from precisions("Radoslaw", contacts(as_frame(radoslaw)), both())
    hospital = load(data / "hospital_lyon_contacts.dat.gz", (0, 1, 2))
    yield from precisions("Hospital", contacts(as_frame(hospital), directed=False), both())
    yield from edit_ranks(edits)
    yield from fact_ranks("ICEWS14", data / "icews14.csv.gz", 45, 47.4)
    yield from fact_ranks("YAGO", data / "yago.csv.gz", 91, 90.9)


def at_least(
    job: str, value: float, unit: str, least: float | None, peer: str, peer_value: float
) -> Figure:
    if least is None:
        return Figure(job, value, unit, peer, peer_value)
    return Figure(job, value, unit, peer, peer_value, f"at least {least}", value >= least)


def taddy_stream(rows: np.ndarray, seed: int) -> tuple[Stream, np.ndarray]:
    """First occurrences of undirected pairs, with a tenth more planted in the second half.

    As in TADDY, an edge's time is its position. Returns the second half's labels too.
    """
    random = np.random.default_rng(seed)
    pairs = np.sort(np.unique(rows[:, 1:], return_inverse=True)[1].reshape(-1, 2))
    pairs = pairs[pairs[:, 0] != pairs[:, 1]]
    pairs = pairs[np.sort(np.unique(pairs, axis=0, return_index=True)[1])]
    nodes, half = pairs.max() + 1, len(pairs) // 2
    graph = coo_matrix((np.ones(len(pairs)), tuple(pairs.T.astype(np.int32))), (nodes, nodes))
    clustering = SpectralClustering(
        42, affinity="precomputed", assign_labels="discretize", random_state=seed
    )
    with warnings.catch_warnings(action="ignore"):  # The graph has a few small components.
        clusters = clustering.fit_predict((graph + graph.T).tocsr())
    fakes = np.sort(random.integers(nodes, size=(4 * len(pairs), 2)))
    fakes = fakes[clusters[fakes[:, 0]] != clusters[fakes[:, 1]]]
    fakes = fakes[~np.isin(fakes @ [nodes, 1], pairs @ [nodes, 1])][: (len(pairs) - half) // 10]
    is_fake = random.permutation(len(pairs) - half + len(fakes)) < len(fakes)
    tested = np.empty((len(is_fake), 2), np.int64)
    tested[is_fake], tested[~is_fake] = fakes, pairs[half:]
    edges = np.vstack([pairs[:half], tested])
    return Stream(np.column_stack([np.arange(len(edges)), edges]), directed=False), is_fake


def taddy(rows: np.ndarray) -> Figure:
    areas = []
    for seed in range(3):
        stream, is_fake = taddy_stream(rows, seed)
        scores = log_probabilities(stream, stream.rows[-len(is_fake) :])
        areas.append(100 * roc_auc_score(is_fake, -scores))
    job = "Bitcoin Alpha, TADDY's protocol at 10%"
    return at_least(job, float(np.mean(areas)), "AUC", 97.5, "GeneralDyG, published", 96.28)


# Each makes one anomaly's pairs from eight random nodes. It is spread over ten minutes.
PLANTS: dict[str, Callable[[np.ndarray], list[tuple[int, int]]]] = {
    "random pairs": lambda nodes: [(nodes[0], nodes[1])],
    "bursts": lambda nodes: [(nodes[0], nodes[1])] * 20,
    "cliques": lambda nodes: list(combinations(nodes, 2)),
}


def planted(rows: np.ndarray, kind: str) -> tuple[np.ndarray, np.ndarray]:
    """The rows with 5% more in the second half, among nodes seen by then; and which those are."""
    random, half, fakes = np.random.default_rng(0), len(rows) // 2, []
    nodes, first_places = np.unique(rows[:, 1:], return_index=True)
    while len(fakes) < half // 20:
        place = random.integers(half, len(rows))
        pairs = PLANTS[kind](random.choice(nodes[first_places // 2 < place], 8, replace=False))
        fakes.extend((rows[place, 0] + random.integers(600), *pair) for pair in pairs)
    mixed = np.vstack([rows, fakes])
    order = np.argsort(mixed[:, 0], kind="stable")
    return mixed[order], order >= len(rows)


def peer_scores(detector: MIDAS | AnoEdgeL, rows: np.ndarray, first: int) -> list[float]:
    scores = []
    for index, (moment, source, target) in enumerate(rows.tolist()):
        edge = {"src": source, "dst": target, "t": moment // HOUR}
        if index >= first:
            scores.append(detector.score_one(edge))
        detector.learn_one(edge)
    return scores


def excess(rows: np.ndarray, first: int) -> np.ndarray:
    history = contacts(as_frame(rows))
    return nc.score_bursts(history, HOUR)["excess"].to_numpy()[first:]


def anomalies(rows: np.ndarray) -> Iterator[Figure]:
    """Every detector works by the hour."""
    half = len(rows) // 2
    for kind in PLANTS:
        mixed, is_fake = planted(rows, kind)
        peers = {
            "MIDAS": MIDAS(use_relational=False, seed=0),
            "MIDAS-R": MIDAS(seed=0),
            "AnoEdge-L": AnoEdgeL(count_min_rows=32, count_min_cols=32, num_hashes=2, seed=0),
        }
        misses = {
            name: 1 - roc_auc_score(is_fake[half:], peer_scores(detector, mixed, half))
            for name, detector in peers.items()
        }
        best = min(misses, key=misses.get)
        miss = 1 - roc_auc_score(is_fake[half:], excess(mixed, half))
        job, met = f"CollegeMsg, planted {kind}", miss <= misses[best] / 2
        yield Figure(
            f"{job}, score_bursts", miss, "1 - AUC", best, misses[best], "at most half", met
        )
        surprise = -log_probabilities(Stream(mixed), mixed[half:])
        miss = 1 - roc_auc_score(is_fake[half:], surprise)
        yield Figure(f"{job}, plain surprise", miss, "1 - AUC", best, misses[best])


def measure(data: Path | None) -> Iterator[Figure]:
    if data is None:
        return
    college = load(data / "CollegeMsg.txt", (2, 0, 1))
    log_probabilities(Stream(college[:10]), college[:10])
    yield from link_prediction(data, college)
    yield taddy(load(data / "soc-sign-bitcoinalpha.csv.gz", (3, 0, 1), delimiter=","))
    yield from anomalies(college)
