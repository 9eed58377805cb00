import pytest

from nechain.theory.properties import birch, sampled_bounds


@pytest.fixture(autouse=True)
def _smaller_allowances(monkeypatch):
    """Less work gives wider bounds, by the same code. The benchmarks use the full allowances."""
    monkeypatch.setattr(birch, "_WORK_PER_LEVEL", 3e5)
    monkeypatch.setattr(birch, "_WORK_IN_ALL", 3e6)
    monkeypatch.setattr(sampled_bounds, "_WORK", 1.5e6)
