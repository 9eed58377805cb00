import polars as pl
import pytest

import nechain as nc


@pytest.fixture(scope="session")
def example():
    return nc.analyze(nc.example(), name="example")


@pytest.fixture(scope="session")
def history_of():
    """Make a history from rows of (time, source, target), or of (time, event, source, target)."""

    def build(*rows, directed=True):
        has_event = len(rows[0]) == 4
        names = ["time", *["event"] * has_event, "source", "target"]
        labels = dict.fromkeys(["source", "target"], pl.String)
        frame = pl.DataFrame(rows, names, schema_overrides=labels, orient="row")
        kind = "events" if has_event else "contacts"
        return nc.History.from_frame(frame, kind=kind, directed=directed)

    return build
