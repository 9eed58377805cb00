"""A fitted relational event model: all that is needed to score or to generate events."""

import msgspec
import polars as pl

from nechain.history.history import History
from nechain.models.relational.covariates import (
    GROUPS,
    Covariate,
    attribute_covariates,
    group_covariate,
)
from nechain.models.relational.sequence import Structure
from nechain.models.relational.statistics import Effect
from nechain.support.errors import ModelError


class EventModel(msgspec.Struct, frozen=True, kw_only=True):
    """Coefficients by mechanism and effect, and what their statistics are measured against."""

    structure: Structure
    # The time scales of recency, in seconds if the history had a calendar.
    time_scales: list[float]
    # The median number of periods for which a tie was seen, which scales the hazard's ages.
    typical_age: float
    estimates: dict[str, dict[str, float]]
    # The group of each label, as text.
    groups: dict[str, int]

    @property
    def coefficients(self) -> dict[Effect, float]:
        """The estimate for each effect."""
        return {
            Effect(mechanism, name): estimate
            for mechanism, estimates in self.estimates.items()
            for name, estimate in estimates.items()
        }

    def covariates(self, history: History) -> list[Covariate]:
        """The model's attributes and groups, for the nodes of a history."""
        covariates = attribute_covariates(history.node_attributes)
        if GROUPS in self.estimates:
            labels = history.labels.cast(pl.String)
            covariates.append(group_covariate(labels.replace_strict(self.groups, default=None)))
        return [covariate for covariate in covariates if covariate.mechanism in self.estimates]

    def check_suits(self, structure: Structure) -> None:
        """Refuse a network in which the model's statistics would mean something else."""
        for field, words in _STRUCTURE_WORDS.items():
            if (fitted := getattr(self.structure, field)) != getattr(structure, field):
                raise ModelError(
                    f"the model was fitted to {words[fitted]}, and this history has "
                    f"{words[not fitted]}"
                )


_STRUCTURE_WORDS = {
    "directed": ("undirected pairs", "directed pairs"),
    "lasting": ("contacts", "ties that last"),
}
