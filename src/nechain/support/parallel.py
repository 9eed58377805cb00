"""Independent pieces of work, on threads or on any executor, with results in order."""

import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager

from nechain.support import progress
from nechain.support.errors import InputError

_MOST_THREADS = 1024
_WAKE_SECONDS = 0.1
_thread_limits: list[int] = []


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Use so many threads by default, anywhere in this process, for the length of a block."""
    if threads is not None and not 1 <= threads <= _MOST_THREADS:
        raise InputError(f"the number of workers must be from 1 to {_MOST_THREADS}, not {threads}")
    _thread_limits.append(threads or core_count())
    try:
        yield
    finally:
        _thread_limits.pop()


def core_count() -> int:
    """The cores that this process may use, or the `thread_limit` in force."""
    if _thread_limits:
        return _thread_limits[-1]
    return os.process_cpu_count() or 1


def run_each[Item, Result](
    work: Callable[[Item], Result],
    items: Iterable[Item],
    executor: Executor | None = None,
    *,
    ahead: int | None = None,
) -> Iterator[Result]:
    """Yield ``work(item)`` for each item, in order. The default executor has a thread a core.

    At most `ahead` items are in flight, which bounds memory; by default all are. For a cluster,
    `work` and the items must pickle. Each item carries its own seed, so that results do not
    depend on the executor.
    """
    pool = executor or ThreadPoolExecutor(core_count())
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) == ahead:
                yield _result(pending.popleft())
        while pending:
            yield _result(pending.popleft())
    finally:
        for future in pending:
            future.cancel()
        if executor is None:
            pool.shutdown(wait=False)


def run_all[Item, Result](
    description: str,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    executor: Executor | None = None,
) -> list[Result]:
    """The results of `run_each`, with their progress reported."""
    results = []
    with progress.task(description, len(items)) as advance:
        for result in run_each(work, items, executor):
            results.append(result)
            advance(1)
    return results


def _result[Result](future: Future[Result]) -> Result:
    # Polars installs a Ctrl-C handler under which an endless wait would be resumed, not broken.
    while not wait([future], _WAKE_SECONDS).done:
        pass
    return future.result()
