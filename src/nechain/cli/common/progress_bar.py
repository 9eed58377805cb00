"""The progress bar, which is shown only on a terminal."""

import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

lazy from rich.console import Console
lazy from rich.markup import escape
lazy from rich.progress import Progress

from nechain.support import progress
from nechain.support.wording import printable

# Quick work shows nothing, and so never loads Rich's live display.
_PATIENCE_SECONDS = 0.5


@contextmanager
def progress_bar(description: str, total: float | None) -> Iterator[progress.Advance]:
    """A bar on standard error that appears once the work has lasted, and vanishes with it."""
    began, done = time.monotonic(), 0.0
    bars: list[tuple[Any, Any]] = []

    def advance(amount: float) -> None:
        nonlocal done
        done += amount
        if not bars and time.monotonic() - began > _PATIENCE_SECONDS:
            bar = Progress(console=Console(stderr=True), transient=True, redirect_stdout=False)
            task = bar.add_task(escape(printable(description)), total=total)
            bars.append((stack.enter_context(bar), task))
        for bar, task in bars:
            bar.update(task, completed=done)

    with ExitStack() as stack:
        # Work inside this work is already counted by it.
        stack.callback(progress.display.reset, progress.display.set(progress.no_display))
        yield advance
