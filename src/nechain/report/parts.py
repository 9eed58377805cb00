"""A part of the analysis that cannot be computed says why, and the rest goes on."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from nechain.support.errors import InputError, NechainError

_Value = TypeVar("_Value")


@dataclass(frozen=True)
class Missing:
    """Stands for a part that could not be computed. It is false."""

    reason: str
    # Whether the cause is a fault in nechain, and not in the data.
    is_fault: bool = False

    def __bool__(self) -> bool:
        return False

    def __str__(self) -> str:
        return self.reason


def attempt(compute: Callable[[], _Value]) -> _Value | Missing:
    """The value, or why there is none."""
    try:
        return compute()
    except NechainError as error:
        return Missing(str(error))
    except Exception as error:
        return Missing(f"nechain failed here ({type(error).__name__}: {error})", is_fault=True)


def present(part: _Value | Missing) -> _Value:
    """A part that is needed, or else its reason as an error."""
    if isinstance(part, Missing):
        raise InputError(part.reason)
    return part
