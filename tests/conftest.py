import os
from pathlib import Path
from typing import NamedTuple

import pytest
from hypothesis import HealthCheck, settings

from nechain.cli.app import run

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    max_examples=50,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def data():
    """The folder of real histories, which is not part of the repository."""
    if not os.environ.get("NECHAIN_DATA"):
        pytest.skip("set NECHAIN_DATA to the folder of real histories")
    return Path(os.environ["NECHAIN_DATA"])


@pytest.fixture(scope="session")
def released():
    """The files that releases wrote, in a folder for each release's commit."""
    if not os.environ.get("NECHAIN_RELEASED"):
        pytest.skip("set NECHAIN_RELEASED to the folder of files that releases wrote")
    return Path(os.environ["NECHAIN_RELEASED"])


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run a command in this process."""

    def invoke(*arguments):
        try:
            status = run([str(argument) for argument in arguments])
        except SystemExit as stop:
            status = stop.code
        return Outcome(status, *capsys.readouterr())

    return invoke
