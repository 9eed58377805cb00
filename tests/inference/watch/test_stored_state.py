"""Watch state saved at format version 1 must resume in every later release.

The files in `version_1` hold a watch that was fed the first HALF of `rows(kind)`. They are never
written again.
"""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nechain as nc

FOLDER = Path(__file__).with_name("version_1")
HALF, STEPS = 300, 600


def rows(kind):
    """Arithmetic, not a random generator, so that no library's release changes them."""
    if kind == "contacts":
        made = [(61 * step + step**2 % 50, step**2 % 11, step**3 % 13) for step in range(STEPS)]
    else:
        pairs = [(source, target) for source in range(6) for target in range(source)]
        made = [
            (step, *pair)
            for step in range(STEPS)
            for index, pair in enumerate(pairs)
            if (step // (index + 2)) ** 2 % 7 < 3
        ]
    return pl.DataFrame(made, ["time", "source", "target"], orient="row")


def halves(kind):
    frame = rows(kind)
    is_early = pl.col("time").rank("dense") <= HALF
    return frame.filter(is_early), frame.filter(~is_early)


@pytest.mark.parametrize("kind", ["contacts", "snapshots"])
def test_a_stored_watch_goes_on_to_the_scores_of_a_batch_run(kind):
    watch = nc.Watch.load(FOLDER / f"{kind}.state")
    scores = pl.concat([watch.feed(halves(kind)[1]).scores, watch.finish().scores])
    if kind == "contacts":
        history = nc.History.from_frame(rows(kind), kind=kind, directed=True)
    else:
        history = nc.from_snapshots(rows(kind), directed=True)
    assert HALF <= len(scores) < STEPS
    assert_frame_equal(scores, nc.surprise(history, watch.model).steps().tail(len(scores)))
