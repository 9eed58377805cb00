"""The chain's part in an analysis: whether it is worth fitting, and whether its laws lead."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from nechain.history.history import History
from nechain.inference.fitting.fit import fit
from nechain.inference.fitting.result import Fit
from nechain.report.missing import NO_CHANGE, Missing, attempt
from nechain.report.stretch_changes import pair_count
from nechain.support.wording import percent

# With fewer steps or events, almost any law would pass its check.
FEWEST_STEPS, _FEWEST_EVENTS = 10, 30
_MOST_REPEATS, _MOST_PAIRS_SEEN = 0.5, 0.02
_NODE_ROLES = {"attachment", "incoming", "removal"}


@dataclass(frozen=True, eq=False)
class ChainFit:
    """What `fit` gives for a history, computed when it is first asked for."""

    history: History
    quick: bool
    thorough: bool

    @cached_property
    def result(self) -> Fit | Missing:
        """The fit, with its check done."""
        return attempt(self._fitted) if len(self.history.times) > 1 else NO_CHANGE

    @cached_property
    def objection(self) -> str:
        """Why no chain can describe this history, if that is plain without a fit."""
        history = self.history
        nodes, edges, contacts = history.net().lifespans
        spans = contacts if history.has_contacts else edges.take(edges.start > 0)
        events, pairs = len(spans.start), pair_count(spans.oriented(history.directed))
        if history.multigraph or pairs >= (1 - _MOST_REPEATS) * events:
            return ""
        # Among few nodes, a chain's own new edges repeat pairs by chance.
        size = np.median(nodes.counts(len(history.times)))
        if not history.has_contacts and pairs > _MOST_PAIRS_SEEN * size**2 / 2:
            return ""
        nouns = "contacts" if history.has_contacts else "new edges"
        share = percent(1 - pairs / events)
        return f"{share} of {nouns} repeat a pair, which a chain's laws cannot describe"

    @property
    def reported(self) -> Fit | Missing:
        """The fit that the text and the page show, which takes no work if there is an objection."""
        return Missing(self.objection) if self.objection else self.result

    @property
    def is_checkable(self) -> bool:
        """Whether the history is long enough for the check of a law to mean anything."""
        return len(self.history.times) >= FEWEST_STEPS and self.history.events >= _FEWEST_EVENTS

    @property
    def leads(self) -> bool:
        """Whether all the laws pass their check, or else most, with one on growth or turnover."""
        fitted = self.reported
        if isinstance(fitted, Missing) or not self.is_checkable:
            return False
        roles = fitted.phases.selections[0].winners.keys()
        passed = roles - fitted.failures.keys()
        return passed == roles or bool(passed & _NODE_ROLES and 2 * len(passed) > len(roles))

    def _fitted(self) -> Fit:
        fitted = fit(self.history, quick=self.quick, thorough=self.thorough)
        # These are lazy. Asked for here, they run beside the other parts and fail with the fit.
        _ = fitted.bits, fitted.stationarity, fitted.failures
        return fitted
