"""Independent pieces of work, on threads or on any executor, with results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor
from typing import TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def core_count() -> int:
    """The cores that this process may use."""
    if hasattr(os, "sched_getaffinity"):
        return len(os.sched_getaffinity(0))
    return os.cpu_count() or 1


def run_each(
    work: Callable[[_Item], _Result],
    items: Iterable[_Item],
    executor: Executor | None = None,
    *,
    ahead: int | None = None,
) -> Iterator[_Result]:
    """Yield ``work(item)`` for each item, in order. The default executor has a thread a core.

    At most `ahead` items are in flight, which bounds memory; by default all are. For a cluster,
    `work` and the items must pickle. Each item carries its own seed, so that results do not
    depend on the executor.
    """
    pool = executor or ThreadPoolExecutor(core_count())
    pending: deque[Future[_Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == ahead:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        for future in pending:
            future.cancel()
        if executor is None:
            pool.shutdown(wait=False)
