"""The archives that pin format version 1, and how each was made.

They must decode for ever. `python -m tests.archive.golden.make` writes any that is missing; never
delete one to make a test pass.
"""

from pathlib import Path
from unittest.mock import patch

import msgspec
import polars as pl

import nechain as nc
from nechain.archive.tables import record
from nechain.models.adaptive.counting.process import Counting

FOLDER = Path(__file__).parent
# Name: the table, the model's file, and other options.
CASES = {
    "messages": ("messages.csv", "full.json", {}),
    "messages-fast": ("messages.csv", "fast.json", {"topology_only": True}),
    "messages-counting": ("messages.csv", "counting.json", {"topology_only": True}),
    "samples-counting": ("samples.tsv", "counting.json", {"live": True}),
    "samples": ("samples.tsv", "full.json", {}),
    "samples-fast": ("samples.tsv", "fast.json", {"topology_only": True}),
    "samples-rising": ("rising.csv", "fast.json", {}),
    "events": ("events.csv", "full.json", {"block_events": 20}),
    "events-live": ("events.csv", "fast.json", {"live": True}),
    "spells": ("spells.csv", "fast.json", {"multigraph": True}),
    "snapshots": ("snapshots.csv", "full.json", {"kind": "snapshots", "directed": False}),
    "chain": ("chain.csv", "chain.toml", {"topology_only": True}),
}


def make(name):
    table, model_file, options = CASES[name]
    if model_file.endswith(".toml"):
        model = nc.load_model(FOLDER / model_file)
    else:
        kind = Counting if model_file == "counting.json" else nc.Adaptive
        model = msgspec.json.decode((FOLDER / model_file).read_bytes(), type=kind)
    if not options.get("live"):
        with patch.object(record, "PAGE_ROWS", 50):
            return nc.compress(FOLDER / table, model=model, **options)
    history = nc.read(FOLDER / table)
    encoder = nc.Encoder(kind=history.kind, directed=history.directed, model=model)
    rows = history.to_frame().with_columns(part=pl.col("time").rank("dense") // 3)
    return b"".join([*map(encoder.encode, rows.partition_by("part")), encoder.close()])


if __name__ == "__main__":
    for case in CASES:
        if not (FOLDER / f"{case}.nec").exists():
            (FOLDER / f"{case}.nec").write_bytes(make(case))
