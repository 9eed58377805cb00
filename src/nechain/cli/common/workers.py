"""Where a command's independent pieces of work run: on threads, or on a Dask cluster."""

import logging
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError, Executor, Future, InvalidStateError
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from typing import Annotated, Any

from cyclopts import Group, Parameter

from nechain.support import parallel
from nechain.support.errors import InputError, NechainError

_GROUP = Group.create_ordered("Parallel work")
_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.1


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
            with _cluster(self.scheduler) as executor:
                yield executor


ALL_CORES = Workers()


class _ClusterExecutor(Executor):
    """Dask's executor, except that pending work fails once the scheduler is lost.

    Dask never completes a future whose result it was fetching at that moment.
    """

    def __init__(self, client: Any) -> None:
        self._client, self._executor = client, client.get_executor(pure=False)
        self._pending: set[Future[Any]] = set()
        self._is_shut_down = threading.Event()
        threading.Thread(target=self._watch_connection, daemon=True).start()

    def submit(self, work: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Future[Any]:
        if self._client.status != "running":
            raise CancelledError
        future: Future[Any] = self._executor.submit(work, *args, **kwargs)
        self._pending.add(future)
        future.add_done_callback(self._pending.discard)
        return future

    def shutdown(self, wait: bool = True, *, cancel_futures: bool = False) -> None:
        self._is_shut_down.set()

    def _watch_connection(self) -> None:
        while not self._is_shut_down.wait(_POLL_SECONDS):
            if self._client.status != "running":
                for future in self._pending.copy():
                    with suppress(InvalidStateError):
                        future.set_exception(CancelledError())


@contextmanager
def _cluster(address: str) -> Iterator[Executor]:
    """A Dask cluster as an executor. The loss of its scheduler becomes one error."""
    client = _connected(address)
    # The client's threads log a traceback for each connection that breaks.
    logging.disable(logging.CRITICAL)
    with ExitStack() as stack:
        stack.callback(logging.disable, logging.NOTSET)
        stack.callback(client.close)
        try:
            yield stack.enter_context(_ClusterExecutor(client))
        except Exception as error:
            # Pending work is cancelled; what a new submission raises depends on the moment.
            if isinstance(error, CancelledError) or client.status != "running":
                raise NechainError(
                    f"the Dask scheduler at {address} went away before the work was done"
                ) from None
            raise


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
