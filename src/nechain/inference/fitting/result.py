"""`Fit`, the result that users get: a fitted chain with its words and its check."""

import os
from concurrent.futures import Executor
from functools import cached_property
from typing import Any

import polars as pl

from nechain.inference.fitting import display
from nechain.inference.fitting.fitted_chain import FittedChain
from nechain.inference.fitting.goodness_of_fit import (
    HELD_OUT,
    RUNS,
    Failures,
    Goodness,
    check,
    routine_check,
)


class Fit(FittedChain):
    """A fitted chain, with its estimates and the rivals that it beat. Intervals are at 95%."""

    @cached_property
    def goodness(self) -> Goodness:
        """The seeded check, without a held-out part, that decides which laws are reported."""
        return routine_check(self)

    @cached_property
    def failures(self) -> Failures:
        """By role whose best law fails that check: the statistics on which it fails."""
        return self.goodness.failures(self)

    @property
    def laws(self) -> list[str]:
        """The chosen laws in words, a sentence each. One that fails its check is not stated."""
        return display.sentences(self, self.failures)

    @property
    def changes(self) -> list[Any]:
        """When each new phase begins, in the history's terms; with a period, within that."""
        return display.change_times(self)

    @property
    def notes(self) -> list[str]:
        """What a reader of the numbers should know."""
        return display.notes_on(self)

    def check(
        self,
        *,
        runs: int = RUNS,
        held_out: float = HELD_OUT,
        seed: int | None = None,
        executor: Executor | None = None,
    ) -> Goodness:
        """Hold simulations of the model against the data, and cost a held-out final part."""
        return check(self, runs=runs, held_out=held_out, seed=seed, executor=executor)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model as a TOML model file."""
        self.model.save(path)

    def to_frame(self) -> pl.DataFrame:
        """The same as `table`."""
        return self.table

    def to_dict(self) -> dict[str, Any]:
        """The result as plain data."""
        return display.as_data(self, self.failures)

    def __str__(self) -> str:
        return display.as_text(self, self.failures)

    def __repr__(self) -> str:
        lines = "".join(f"\n  {sentence}" for sentence in self.laws)
        return f"<Fit: {self.bits_per_event:.3f} bits per event{lines}>"

    def _repr_html_(self) -> str:
        return display.as_html(self, self.failures)
