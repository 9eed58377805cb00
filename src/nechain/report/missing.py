"""Running the parts of an analysis so that one that fails leaves a reason, and the rest go on."""

import operator
import threading
from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from nechain.support import progress
from nechain.support.errors import InputError, NechainError
from nechain.support.parallel import run_each

_SECONDS_BEFORE_A_BAR = 1.0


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


NO_CHANGE = Missing("the history has one step, so nothing changes")


def attempt[Value](compute: Callable[[], Value]) -> Value | Missing:
    """Return the computed value, or a Missing that holds the error."""
    try:
        return compute()
    except NechainError as error:
        return Missing(str(error))
    except Exception as error:
        return Missing(f"nechain failed here ({type(error).__name__}: {error})", is_fault=True)


def present[Value](part: Value | Missing) -> Value:
    """Return a part that is required, or raise InputError with the reason that it is missing."""
    if isinstance(part, Missing):
        raise InputError(part.reason)
    return part


def side_by_side(
    description: str, *jobs: Callable[[], Any], executor: Executor | None = None
) -> list[Any]:
    """The result of each job. Other threads report no progress, so the bar only shows activity."""
    with progress.task(description) as advance:
        timer = threading.Timer(_SECONDS_BEFORE_A_BAR, advance, [0])
        timer.start()
        try:
            return list(run_each(operator.call, jobs, executor))
        finally:
            timer.cancel()
            timer.join()
