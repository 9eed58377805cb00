"""How a simulated estimate is to be made, if one is needed."""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

from nechain.support.errors import InputError
from nechain.support.parallel import run_all
from nechain.support.seeds import settle_seed
from nechain.theory.estimate import TOLERANCE


@dataclass(frozen=True)
class Effort:
    """`tolerance` is the width of interval to aim for."""

    seed: int
    executor: Executor | None
    tolerance: float

    @classmethod
    def of(
        cls, seed: int | None, executor: Executor | None, tolerance: float = TOLERANCE
    ) -> Effort:
        """Check a caller's options, and draw a seed if none is given."""
        if not tolerance > 0:
            raise InputError(f"tolerance must be positive, not {tolerance}")
        return cls(settle_seed(seed), executor, tolerance)

    def loosened(self, tolerance: float) -> Effort:
        """The same, for a figure that need only be rough."""
        return replace(self, tolerance=max(tolerance, self.tolerance))

    def gather[Result](self, work: Callable[[int], Result], seeds: Sequence[int]) -> list[Result]:
        """The result of some work for each seed."""
        return run_all("Simulating", work, seeds, self.executor)
