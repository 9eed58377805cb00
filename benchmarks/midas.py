"""MIDAS-F, the peer of `score_anomalies`, compiled with Numba.

It follows FilteringCore.hpp in github.com/Stream-AD/MIDAS. Count-min sketches hold the current and
the total count of each pair, source and target. A row's score is the largest of their chi-square
statistics, and a count whose score passes a threshold is not added to its total.
"""

import numba
import numpy as np

HASHES, BUCKETS, THRESHOLD, DECAY = 2, 1024, 1000.0, 0.5


def filtering_scores(history) -> np.ndarray:
    """The score of each row as it comes. A step is one tick."""
    table = history.table
    salts = np.random.default_rng(0).integers(1 << 62, size=HASHES, dtype=np.uint64) * 2 + 1
    return _scores(table.offsets, table.source, table.target, salts)


@numba.njit
def _scores(offsets, source, target, salts):
    shape = (3, HASHES, BUCKETS)
    current, total = np.zeros(shape, np.float32), np.zeros(shape, np.float32)
    latest, scores = np.zeros(shape, np.float32), np.zeros(len(source))
    counts, totals, marks = current.ravel(), total.ravel(), latest.ravel()
    buckets = np.zeros(HASHES, np.int64)
    for tick in range(1, len(offsets)):
        for row in range(offsets[tick - 1], offsets[tick]):
            for kind in range(3):
                key = np.uint64((source[row] << 32) * (kind != 2) + target[row] * (kind != 1) + 1)
                count = before = np.inf
                for line in range(HASHES):
                    bucket = buckets[line] = (key * salts[line] >> np.uint64(54)) % np.uint64(
                        BUCKETS
                    )
                    current[kind, line, bucket] += 1
                    count = min(count, current[kind, line, bucket])
                    before = min(before, total[kind, line, bucket])
                score = (
                    (count + before - count * tick) ** 2 / (before * (tick - 1)) if before else 0.0
                )
                for line in range(HASHES):
                    latest[kind, line, buckets[line]] = score
                scores[row] = max(scores[row], score)
        share, decay = np.float32(1 / max(tick - 1, 1)), np.float32(DECAY)
        for place in range(len(counts)):
            totals[place] += counts[place] if marks[place] < THRESHOLD else totals[place] * share
            counts[place] *= decay
    return scores
