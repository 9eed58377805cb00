"""Saved state survives a change to the records, whether it is of version 1 or of today."""

import io
import zipfile
from pathlib import Path

import numpy as np
import pytest

import nechain as nc
from nechain.models.adaptive.messages import allocation as messages
from nechain.models.adaptive.parts.aligned_records import (
    PADDING,
    aligned_records,
    fields,
    in_cache_lines,
)
from nechain.models.adaptive.ticks import allocation as ticks

VERSION_1 = Path(__file__).parents[2].glob("inference/**/version_1/*.state")
FILES = {path.stem: path for path in VERSION_1}
kinds = pytest.mark.parametrize("kind", ["contacts", "snapshots"])


def version_1_arrays(kind):
    with zipfile.ZipFile(FILES[kind]) as file:
        names = [name for name in file.namelist() if name.startswith("scorer/model/")]
        return {Path(name).stem: np.load(io.BytesIO(file.read(name))) for name in names}


def restored(kind, saved):
    process = nc.Watch.load(FILES[kind]).model.process(directed=True)
    process.restore(saved)
    return process


def through_a_file(saved):
    stream = io.BytesIO()
    np.savez(stream, **saved, allow_pickle=False)
    return dict(np.load(io.BytesIO(stream.getvalue())))


def redesigned(records):
    """Records of a later release: the fields are reversed, and follow a new one that is 7."""
    old = records.dtype
    kept = [(name, old[name].base, old[name].shape) for name in old.names if name != PADDING]
    made = aligned_records(records.size, in_cache_lines(*fields(np.int16, "added"), *kept[::-1]))
    made["added"] = 7
    return made


@kinds
@pytest.mark.parametrize("version", [1, 2])
def test_a_state_loads_into_records_with_added_and_reordered_fields(kind, version):
    process = restored(kind, version_1_arrays(kind))
    today = process.state()
    saved = version_1_arrays(kind) if version == 1 else through_a_file(today)
    allocation = messages if kind == "contacts" else ticks
    tables = [name for name, array in today.items() if array.dtype.names]
    later = {name: redesigned(getattr(process._model, name)) for name in tables}
    fresh = process._model._replace(**later | {"state": later["state"][0]})
    loaded = allocation.saved_arrays(allocation.restored_model(fresh, saved))
    assert len(tables) == 4
    for name in tables:
        assert (loaded[name]["added"] == (7 if name in ("state", "networks") else 0)).all()
        for field in today[name].dtype.names:
            np.testing.assert_array_equal(loaded[name][field], today[name][field])


@kinds
def test_a_version_1_state_saved_again_goes_on_in_the_same_way(kind):
    # tests/inference checks that the first goes on as an uninterrupted run does.
    first = restored(kind, version_1_arrays(kind))
    second = restored(kind, through_a_file(first.state()))
    (stamps, table), (other_stamps, other_table) = first.draw(200, 1), second.draw(200, 1)
    assert len(table.event) > 100
    np.testing.assert_equal((stamps, *table), (other_stamps, *other_table))


@kinds
def test_a_state_with_a_missing_array_or_an_unknown_field_is_refused(kind):
    old = version_1_arrays(kind)
    process = restored(kind, old)
    saved = process.state()
    unknown = np.zeros(len(saved["nodes"]), [("luck", np.int64)])
    faults = [saved | {"nodes": unknown}, old | {"nodes": old["nodes"][:-1]}]
    faults += [{key: saved[key] for key in saved.keys() - {name}} for name in saved]
    for fault in faults:
        with pytest.raises(nc.ModelError, match="saved state"):
            process.restore(fault)
