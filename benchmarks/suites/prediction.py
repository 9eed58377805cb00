"""Link prediction under DyGLib's protocol, and the detection of planted contacts."""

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
from sklearn.metrics import average_precision_score, roc_auc_score

import nechain as nc
from benchmarks.harness import Figure
from nechain.history.history import History

SEEDS = range(5)
BATCH = 200
HOUR = 3600


class Stream(NamedTuple):
    """Rows of (time, source, target), in order of time."""

    rows: np.ndarray
    directed: bool = True


def as_frame(rows: np.ndarray) -> pl.DataFrame:
    return pl.DataFrame(rows, schema=["time", "source", "target"], orient="row")


def log_chances(
    stream: Stream, queries: np.ndarray, *, given_source: bool, learn_until: int | None = None
) -> np.ndarray:
    history = History.from_frame(as_frame(stream.rows), kind="contacts", directed=stream.directed)
    model = nc.Adaptive(learn_until=learn_until)
    return np.asarray(model.score_pairs(history, as_frame(queries), given_source=given_source))


def load(path: Path, columns: tuple[int, int, int], **options: object) -> np.ndarray:
    rows = np.loadtxt(path, usecols=columns, comments="%", **options).astype(np.int64)
    return rows[np.argsort(rows[:, 0], kind="stable")]


def pair_keys(rows: np.ndarray) -> np.ndarray:
    return rows[:, 1] << 32 | rows[:, 2]


def first_tested(rows: np.ndarray) -> int:
    return int(np.searchsorted(rows[:, 0], np.quantile(rows[:, 0], 0.85), side="right"))


def random_negatives(rows: np.ndarray, seed: int) -> np.ndarray:
    """Each test event with its target drawn from all targets."""
    negatives = rows[first_tested(rows) :].copy()
    negatives[:, 2] = np.random.default_rng(seed).choice(np.unique(rows[:, 2]), len(negatives))
    return negatives


def historical_negatives(rows: np.ndarray, seed: int) -> np.ndarray:
    """For each test event, a pair seen before its batch and absent from it."""
    random, keys, drawn = np.random.default_rng(seed), pair_keys(rows), []
    pairs, first_rows = np.unique(keys, return_index=True)
    for start in range(first_tested(rows), len(rows), BATCH):
        batch = keys[start : start + BATCH]
        earlier = np.setdiff1d(pairs[first_rows < start], batch)
        drawn.append(random.choice(earlier, len(batch), replace=False))
    keys = np.concatenate(drawn)
    return np.column_stack([rows[first_tested(rows) :, 0], keys >> 32, keys & (2**32 - 1)])


def mean_precision(scores: np.ndarray) -> float:
    """Average precision in percent, by batch. Row 0 scores the events, the others negatives."""
    precisions = [
        average_precision_score(np.repeat([1, 0], len(true)), np.append(true, false))
        for start in range(0, scores.shape[1], BATCH)
        for true in [scores[0, start : start + BATCH]]
        for false in scores[1:, start : start + BATCH]
    ]
    return 100 * float(np.mean(precisions))


def edge_bank(rows: np.ndarray, queries: np.ndarray) -> np.ndarray:
    """Whether each query's pair was seen before its batch."""
    pairs, first_rows = np.unique(pair_keys(rows), return_index=True)
    start = first_tested(rows)
    batch_starts = start + np.arange(len(queries)) % (len(rows) - start) // BATCH * BATCH
    places = np.minimum(np.searchsorted(pairs, pair_keys(queries)), len(pairs) - 1)
    return (pairs[places] == pair_keys(queries)) & (first_rows[places] < batch_starts)


def link_prediction(name: str, stream: Stream, targets: dict[str, float]) -> Iterator[Figure]:
    rows, shape = stream.rows, (len(SEEDS) + 1, -1)
    for kind, negatives in [("random", random_negatives), ("historical", historical_negatives)]:
        queries = np.vstack(
            [rows[first_tested(rows) :], *(negatives(rows, seed) for seed in SEEDS)]
        )
        peer = mean_precision(edge_bank(rows, queries).reshape(shape))
        for case, until in [(kind, None), (f"{kind}, frozen", int(np.quantile(rows[:, 0], 0.7)))]:
            scores = log_chances(stream, queries, given_source=kind == "random", learn_until=until)
            value = mean_precision(scores.reshape(shape))
            yield at_least(
                f"{name}, {case}",
                value,
                "AP",
                targets.get(case),
                "EdgeBank, unlimited memory",
                peer,
            )
        if kind == "random" and targets:
            job = f"{name}, random, EdgeBank alone"
            yield Figure(job, peer, "AP", "published", 76.2, "within 0.5", abs(peer - 76.2) <= 0.5)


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
        scores = log_chances(stream, stream.rows[-len(is_fake) :], given_source=False)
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
    history = History.from_frame(as_frame(rows), kind="contacts", directed=True)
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
        surprise = -log_chances(Stream(mixed), mixed[half:], given_source=False)
        miss = 1 - roc_auc_score(is_fake[half:], surprise)
        yield Figure(f"{job}, plain surprise", miss, "1 - AUC", best, misses[best])


def measure(data: Path | None) -> Iterator[Figure]:
    if data is None:
        return
    college = load(data / "CollegeMsg.txt", (2, 0, 1))
    log_chances(Stream(college[:10]), college[:10], given_source=False)
    targets = {"random": 98.0, "historical": 96.8, "random, frozen": 97.35}
    start = time.process_time()
    figures = list(
        link_prediction("CollegeMsg", Stream(college), targets | {"historical, frozen": 93.96})
    )
    seconds = time.process_time() - start
    yield from figures
    yield Figure("CollegeMsg, all of the above", seconds, "s", target="under 30", met=seconds < 30)
    radoslaw = load(data / "out.radoslaw_email_email", (3, 0, 1))
    yield from link_prediction("Radoslaw", Stream(radoslaw), {})
    hospital = load(data / "hospital_lyon_contacts.dat.gz", (0, 1, 2))
    hospital[:, 1:].sort()
    yield from link_prediction("Hospital", Stream(hospital, directed=False), {})
    yield taddy(load(data / "soc-sign-bitcoinalpha.csv.gz", (3, 0, 1), delimiter=","))
    yield from anomalies(college)
