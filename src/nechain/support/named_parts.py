"""Saved state as a flat mapping, in which the parts of a component share a prefix."""

from collections.abc import Mapping
from typing import Any

# Each is an array or a frame.
type Parts = dict[str, Any]


def nested(name: str, parts: Mapping[str, Any]) -> Parts:
    """The parts, with `name/` before each key."""
    return {f"{name}/{key}": part for key, part in parts.items()}


def within(name: str, parts: Parts) -> Parts:
    """The inverse of `nested`."""
    prefix = f"{name}/"
    return {key.removeprefix(prefix): part for key, part in parts.items() if key.startswith(prefix)}
