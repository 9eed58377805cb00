"""Compression of real data, against general compressors. Skipped without the data."""

import lzma

import pytest

import nechain as nc

# Bits per event on the whole file, as a CSV of time, source and target sorted by all three:
# under zpaq -m5, and under the best hand-built transform followed by a general compressor.
PEERS = {
    "CollegeMsg.txt": (25.50, 21.35),
    "soc-sign-bitcoinalpha.csv.gz": (20.48, 17.73),
    "hospital_lyon_contacts.dat.gz": (7.53, 4.48),
}
SLICE_EVENTS = 8000


def xz_size(text):
    return len(lzma.compress(text, preset=9 | lzma.PRESET_EXTREME))


@pytest.mark.parametrize("name", PEERS)
def test_the_default_beats_hand_built_transforms_and_fast_beats_zpaq(name, data):
    history, (zpaq, hand_built) = nc.read(data / name), PEERS[name]
    default, fast = (nc.compress(history, fast=fast, verify=False) for fast in (False, True))
    assert 8 * len(default) / history.events < 0.9 * hand_built
    assert len(default) < len(fast) < zpaq * history.events / 8


@pytest.mark.parametrize(
    "name",
    [
        "out.radoslaw_email_email",
        "workplace_InVS15_tij.dat.gz",
        "HighSchool2013_proximity_net.csv.gz",
        "ripgrep_deps_events.csv",
        "ht2009_15min.gexf.gz",
    ],
)
def test_a_short_table_takes_well_under_what_xz_does(name, data, tmp_path):
    rows = nc.read(data / name).to_frame().head(SLICE_EVENTS)
    if (rows["event"] == "contact").all():
        rows = rows.select("time", "source", "target").sort("time", "source", "target")
    rows.write_csv(path := tmp_path / "slice.csv")
    assert len(nc.compress(path)) < 0.7 * xz_size(path.read_bytes())
