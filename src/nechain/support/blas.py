"""Keeps BLAS from starting threads of its own under ours."""

from collections.abc import Iterator
from contextlib import contextmanager

from threadpoolctl import threadpool_limits


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """A block, or as a decorator a function, that does many small matrix products on a pool.

    BLAS's idle threads spin, and would take a third of the CPU time from the pool's own.
    """
    with threadpool_limits(1, "blas"):
        yield
