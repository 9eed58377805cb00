"""The archives that pin format version 1, and how each was made.

They must decode for ever. `python -m tests.archive.golden.make` writes any that is missing; never
delete one to make a test pass.
"""

from pathlib import Path
from unittest.mock import patch

import msgspec
import polars as pl

import nechain as nc
from nechain.archive.tables import pages
from nechain.models.adaptive.counting import Counting
from tests.archive.golden import long
from tests.models.chain.examples import CHAINS

FOLDER = Path(__file__).parent
# Name: the table, the model's file, and other options.
CASES = {
    "messages": ("messages.csv", "full.json", {}),
    "messages-fast": ("messages.csv", "fast.json", {"topology_only": True}),
    "messages-counting": ("messages.csv", "counting.json", {"topology_only": True}),
    "samples-counting": ("samples.tsv", "counting.json", {"live": True}),
    "samples": ("samples.tsv", "full.json", {}),
    "samples-fast": ("samples.tsv", "fast.json", {"topology_only": True}),
    "samples-rising": ("rising.csv", "fast.json", {"directed": True}),
    "events": ("events.csv", "full.json", {"block_events": 20}),
    "events-live": ("events.csv", "fast.json", {"live": True}),
    "spells": ("spells.csv", "fast.json", {"multigraph": True}),
    "snapshots": ("snapshots.csv", "full.json", {"kind": "snapshots", "directed": False}),
    "chain": ("chain.csv", "chain.toml", {"topology_only": True}),
}
# Name: the history, and the model's file.
LONG_CASES = {
    "long-messages": (long.messages, "full.json"),
    "long-counting": (long.messages, "counting.json"),
    "long-samples": (long.samples, "full.json"),
    "long-snapshots": (long.snapshots, "full.json"),
}
# Name: a chain. Each history is long enough for the birth-order index to be compacted.
LAW_CASES = {f"laws/{name}": chain for name, chain in CHAINS.items()}


def model_in(file):
    if file.endswith(".toml"):
        return nc.load_model(FOLDER / file)
    kind = Counting if file == "counting.json" else nc.Adaptive
    return msgspec.json.decode((FOLDER / file).read_bytes(), type=kind)


def make(name):
    if name in LAW_CASES:
        # What a seed draws is no part of the format, so a history that is stored is used again.
        chain, stored = LAW_CASES[name], FOLDER / f"{name}.nec"
        history = nc.decompress(stored) if stored.exists() else chain.simulate(4000, seed=1)
        return nc.compress(history, model=chain)
    if name in LONG_CASES:
        history, model_file = LONG_CASES[name]
        return nc.compress(history(), model=model_in(model_file))
    table, model_file, options = CASES[name]
    model = model_in(model_file)
    if not options.get("live"):
        with patch.object(pages, "PAGE_ROWS", 50):
            return nc.compress(FOLDER / table, model=model, **options)
    history = nc.read(FOLDER / table)
    encoder = nc.Encoder(kind=history.kind, directed=history.directed, model=model)
    rows = history.to_frame().with_columns(part=pl.col("time").rank("dense") // 3)
    return b"".join([*map(encoder.encode, rows.partition_by("part")), encoder.close()])


if __name__ == "__main__":
    for case in CASES | LONG_CASES | LAW_CASES:
        if not (FOLDER / f"{case}.nec").exists():
            (FOLDER / f"{case}.nec").write_bytes(make(case))
