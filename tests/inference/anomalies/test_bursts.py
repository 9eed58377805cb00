import numpy as np
import polars as pl
import pytest

import nechain as nc


@pytest.mark.parametrize("directed", [True, False])
def test_a_planted_burst_ranks_first_and_counts_match_brute_force(directed):
    usual = [
        (60 * minute, *pair)
        for minute, pair in enumerate(np.random.default_rng(1).integers(30, size=(900, 2)).tolist())
    ]
    burst = [(30_001 + 7 * second, 3, 4) for second in range(20)]
    frame = pl.DataFrame(usual + burst, ["time", "source", "target"], orient="row")
    scores = nc.score_bursts(
        nc.History.from_frame(frame, kind="contacts", directed=directed), "30m"
    )
    pair = tuple if directed else frozenset
    rows = [(time, pair(ends)) for time, *ends in scores.select(frame.columns).rows()]
    counts = [
        1 + sum(now - 1800 <= time < now for time, other in rows if other == ends)
        for now, ends in rows
    ]
    assert scores["count"].to_list() == counts
    leading = scores.filter(pl.col("time") > 20_000).top_k(10, by="excess")
    assert {pair(ends) for ends in leading.select("source", "target").rows()} == {pair((3, 4))}
