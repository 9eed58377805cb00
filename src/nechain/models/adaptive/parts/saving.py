"""A model's state as named arrays, and back. Records are saved by field name.

A record may therefore gain fields or change their order. A field that a saved state lacks gets its
value in a fresh model, or zero in a table that grows. A field that the model lacks is an error, so
renaming one needs a migration. Version 1 saved raw bytes, which `version_1_records` describes.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.engine.simd import aligned_zeros
from nechain.models.adaptive.parts.aligned_records import PADDING, aligned_records, records_from
from nechain.support.arrays import Record, Records
from nechain.support.errors import ModelError

type Arrays = Mapping[str, NDArray[Any]]
# By name, the arrays of a model that grow, and how many of their entries are in use (None for all).
type UsedLengths = Callable[[Record], Mapping[str, int | None]]


def as_arrays(model: Any, used_lengths: UsedLengths) -> dict[str, NDArray[Any]]:
    """Views of a model's `state`, `networks` and `cells`, and of the used parts of the others."""
    return {
        "state": np.frombuffer(model.state.tobytes(), model.state.dtype),
        "networks": model.networks,
        "cells": model.cells,
        **{name: getattr(model, name)[:used] for name, used in used_lengths(model.state).items()},
    }


def packed(arrays: Arrays) -> dict[str, NDArray[Any]]:
    """Copies to be stored, whose records have no padding."""
    copies = {}
    for name, array in arrays.items():
        if array.dtype.names is None:
            copies[name] = array.copy()
            continue
        fields = [(field, array.dtype[field]) for field in array.dtype.names if field != PADDING]
        copies[name] = np.empty(len(array), fields)
        _copy_fields(array, copies[name], [field for field, _ in fields])
    return copies


def from_arrays[Model: Any](
    fresh: Model, saved: Arrays, used_lengths: UsedLengths, version_1: Mapping[str, np.dtype[Any]]
) -> Model:
    """A copy of the model that gave these arrays. `fresh` is one with the same settings."""
    growing, arrays, lengths = used_lengths(fresh.state), {}, {}
    for name, like in as_arrays(fresh, used_lengths).items():
        array = saved.get(name)
        if array is None or array.ndim != 1:
            raise mismatch(name)
        if name in version_1 and array.dtype == np.uint8:
            if len(array) % version_1[name].itemsize:
                raise mismatch(name)
            array = array.view(version_1[name])
        if not _has_type_of(array, like) or (name not in growing and len(array) != len(like)):
            raise mismatch(name)
        arrays[name], lengths[name] = _restored(array, like, name in growing), len(array)
    arrays["state"] = arrays["state"][0]
    for name, used in used_lengths(arrays["state"]).items():
        if used is not None and used != lengths[name]:
            raise mismatch(name)
    model: Model = fresh._replace(**arrays)
    return model


def mismatch(name: str) -> ModelError:
    """The error for a saved array that is missing or does not fit the model."""
    return ModelError(
        "the saved state is incomplete, or that of a model with other settings: "
        f"its array {name!r} does not fit"
    )


def _has_type_of(array: NDArray[Any], like: NDArray[Any]) -> bool:
    kind, wanted = array.dtype, like.dtype
    if kind == wanted or kind.names is None or wanted.names is None:
        return bool(kind == wanted)
    return all(
        field in wanted.names and kind[field].shape == wanted[field].shape for field in kind.names
    )


def _restored(array: NDArray[Any], like: NDArray[Any], grows: bool) -> Any:
    if like.dtype.names is None:
        copy = np.empty_like(array) if grows else aligned_zeros(len(array))
        copy[:] = array
        return copy
    # Room to grow takes no memory until it is used, and saves copying everything again.
    length = len(array) * (2 if grows else 1)
    if array.dtype == like.dtype:
        return records_from(array, like.dtype, length)
    copy = aligned_records(length, like.dtype) if grows else records_from(like, like.dtype)
    _copy_fields(array, copy[: len(array)], list(array.dtype.names or ()))
    return copy


def _copy_fields(source: Records, target: Records, fields: list[str]) -> None:
    target[fields] = source[fields]
