"""`Fit`, the result that users get: a fitted chain with its words and its check."""

import os
from concurrent.futures import Executor
from typing import Any

import polars as pl

from nechain.inference.fitting import display
from nechain.inference.fitting.fitted_chain import FittedChain
from nechain.inference.fitting.observations import Observations
lazy from nechain.inference.fitting.goodness_of_fit import Goodness, check


class Fit(FittedChain):
    """A fitted chain, with its estimates and the rivals that it beat. Intervals are at 95%."""

    @property
    def evidence(self) -> Observations:
        """The histories as transitions."""
        return self.observations

    @property
    def laws(self) -> list[str]:
        """The chosen laws in words, a sentence each."""
        return display.sentences(self)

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
        runs: int = 19,
        held_out: float = 0.2,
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
        return display.as_data(self)

    def __str__(self) -> str:
        return display.as_text(self)

    def __repr__(self) -> str:
        lines = "".join(f"\n  {sentence}" for sentence in self.laws)
        return f"<Fit: {self.bits_per_event:.3f} bits per event{lines}>"

    def _repr_html_(self) -> str:
        return display.as_html(self)
