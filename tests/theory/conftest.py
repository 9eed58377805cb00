import pytest

from nechain.theory.properties import birch_bounds, simulated_bounds


@pytest.fixture(autouse=True)
def _smaller_allowances(monkeypatch):
    """Less work gives wider bounds, by the same code. The benchmarks use the full allowances."""
    monkeypatch.setattr(birch_bounds, "_WORK_PER_LEVEL", 3e5)
    monkeypatch.setattr(birch_bounds, "_WORK_IN_ALL", 3e6)
    monkeypatch.setattr(simulated_bounds, "_WORK", 1.5e6)
