"""Where a command's independent pieces of work run: on threads, or on a Dask cluster."""

from collections.abc import Iterator
from concurrent.futures import Executor
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from nechain.support import parallel
from nechain.support.errors import InputError

_GROUP = Group.create_ordered("Parallel work")
_CONNECT_SECONDS = 10


@Parameter(name="*")
@dataclass(frozen=True, kw_only=True)
class Workers:
    """A command takes this as ``parallel: Workers = ALL_CORES``. Results do not depend on it."""

    workers: Annotated[
        int | None, Parameter(group=_GROUP, help="The number of threads. By default, one a core.")
    ] = None
    scheduler: Annotated[
        str | None,
        Parameter(group=_GROUP, help="The address of a Dask scheduler, to use its workers."),
    ] = None

    @contextmanager
    def executor(self) -> Iterator[Executor | None]:
        """What to pass as ``executor=``. None means threads, as many as were asked for."""
        if self.workers is not None and self.scheduler is not None:
            raise InputError("give --workers or --scheduler, not both")
        if self.scheduler is None:
            with parallel.thread_limit(self.workers):
                yield None
        else:
            with _connected(self.scheduler) as client:
                yield client.get_executor(pure=False)


ALL_CORES = Workers()


def _connected(address: str) -> Any:
    try:
        import distributed
    except ImportError:
        raise InputError("--scheduler needs Dask: install nechain with its dask extra") from None
    client: Any = distributed.Client
    try:
        return client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(f"no Dask scheduler answers at {address}: {error}") from None
