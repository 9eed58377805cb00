import pytest

import nechain as nc


@pytest.fixture
def saved(tmp_path):
    """Save text or bytes under a name, and give its path. In text, " / " separates lines."""

    def save(content, name="table.csv"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        is_text = isinstance(content, str)
        path.write_bytes((content.replace(" / ", "\n") + "\n").encode() if is_text else content)
        return path

    return save


@pytest.fixture
def read(saved):
    """Read a history from the text of a file."""
    return lambda content, name="table.csv", **options: nc.read(saved(content, name), **options)
