import polars as pl
import pytest

import nechain as nc


@pytest.fixture(scope="session")
def example():
    return nc.analyze(nc.example(), name="example")


@pytest.fixture(scope="session")
def turnover():
    """The analysis of a chain's own history, in which nodes come and go."""
    chain = nc.Chain(
        nc.Schedule.constant(add=0.6, remove=0.4),
        nc.laws.Attach(nc.laws.Poisson(2.5), nc.laws.Preferential(1.0, offset=1.0)),
    )
    return nc.analyze(chain.simulate(2500, start=30, seed=1), name="turnover")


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
