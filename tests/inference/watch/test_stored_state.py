"""A watch's saved state, of any format version, must resume in every later release.

The files in `version_N` hold a watch that was fed the first HALF of `rows(kind)`. Once a version is
released they are never written again. Running this module writes those of the present version.
"""

from pathlib import Path

import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nechain as nc
from nechain.inference.watch.state_file import VERSION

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


# Version 2 added these options. The capacity makes the watch remember its latest rows often.
OPTIONS = {
    "contacts": {"lateness": 500, "capacity": 800},
    "snapshots": {"shaping": nc.Shaping(rename={"5": "4"}, every=2)},
}


def first_half(kind):
    watch = nc.Watch(kind=kind, **OPTIONS[kind])
    watch.feed(halves(kind)[0])
    return watch


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_stored_watch_of_version_2_knows_a_replay_and_goes_on_as_a_live_one(kind):
    stored, live = nc.Watch.load(FOLDER.with_name("version_2") / f"{kind}.state"), first_half(kind)
    stored.expect_replay()
    scores = stored.feed(rows(kind), whole=True).scores
    assert len(scores) >= HALF / 2
    assert_frame_equal(scores, live.feed(halves(kind)[1], whole=True).scores)
    assert stored.status["replayed_rows"] == len(halves(kind)[0])


if __name__ == "__main__":
    (folder := FOLDER.with_name(f"version_{VERSION}")).mkdir(exist_ok=True)
    for kind in OPTIONS:
        first_half(kind).save(folder / f"{kind}.state")
