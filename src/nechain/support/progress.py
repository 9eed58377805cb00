"""Long work reports its progress here; it is shown only if a display has been installed."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from contextvars import ContextVar

type Advance = Callable[[float], None]
type Display = Callable[[str, float | None], AbstractContextManager[Advance]]


@contextmanager
def no_display(description: str, total: float | None) -> Iterator[Advance]:
    """The display that shows nothing."""
    yield lambda amount: None


display: ContextVar[Display] = ContextVar("display", default=no_display)
# Each is called, and forgotten, when a kernel is first compiled and not found in the cache.
before_compiling: list[Callable[[], None]] = []


def task(description: str, total: float | None = None) -> AbstractContextManager[Advance]:
    """Open a piece of work. Call the value with each amount done."""
    return display.get()(description, total)
