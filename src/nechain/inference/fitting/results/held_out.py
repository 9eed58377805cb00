"""The bits of a final part of the history, under the chosen laws refitted without it."""

from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from nechain.inference.fitting.costs.replaying import Replayer
from nechain.inference.fitting.plan import Plan
from nechain.inference.fitting.ranking.limits import SizeLimits
from nechain.inference.fitting.ranking.selection import Selection, select
from nechain.models.chain.definition import Timeline
from nechain.models.chain.moves import ADD_NODE
from nechain.support.arrays import Flags
lazy from nechain.inference.fitting.results.result import Fit

# The refit must allow for steps that it has not seen at some size.
_MADE_UP_STEPS = 0.5


class HeldOut(NamedTuple):
    """`fitted_bits_per_event` is for the same steps under the fit that saw them.

    Steps that the refit rules out, such as a first loop, are counted and left out of both.
    """

    bits_per_event: float
    fitted_bits_per_event: float
    events: int
    impossible_moves: int

    def __str__(self) -> str:
        text = (
            f"Held out: the last {self.events:,} events cost {self.bits_per_event:.3f} bits each "
            f"under a fit that has not seen them, and {self.fitted_bits_per_event:.3f} under this."
        )
        ruled_out = f" That leaves out {self.impossible_moves:,} changes that it rules out."
        return text + (ruled_out if self.impossible_moves else "")


def held_out_bits(fit: Fit, share: float) -> HeldOut | None:
    """Hold out about this share of each history's moves, in whole steps. None if too few."""
    evidence = fit.evidence
    clocks = (clock for _, clock in evidence.split(evidence.clock) if len(clock))
    is_late = np.concatenate([clock >= clock[int((1 - share) * len(clock))] for clock in clocks])
    early, late = evidence.observed & ~is_late, evidence.observed & is_late
    if not early.any() or not late.any():
        return None
    # The ceiling is part of the model's form, like the choice of laws, and is not refitted.
    limits = SizeLimits.of(evidence, evidence.observed, fit.plan.n_max)
    replayer = Replayer(evidence)
    chains: list[Any] = []
    for selection in fit.phases.selections:
        seen = selection.counted & early
        if seen.any():
            chains.append(select(replayer, seen, _same_laws(fit.plan, selection), limits).chain)
        else:
            chains.append(chains[-1] if chains else select(replayer, early, fit.plan, limits).chain)
    bits = evidence.bits(Timeline(tuple(chains), fit.phases.changes, fit.period), late)
    possible: Flags = late & np.isfinite(bits)
    impossible = late & ~possible
    lost = (
        impossible.sum()
        + ((evidence.sent + evidence.received) * (evidence.kind == ADD_NODE))[impossible].sum()
    )
    events = max(evidence.events(late) - int(lost), 0)
    order = evidence.order_bits[possible].sum()
    totals = (bits[possible].sum(), evidence.bits(fit.model, possible).sum())
    unseen, seen_bits = (float(total - order) / max(events, 1) for total in totals)
    return HeldOut(unseen, seen_bits, events, int(impossible.sum()))


def _same_laws(plan: Plan, selection: Selection) -> Plan:
    """A plan that tries only the laws that were chosen. Those that the user gave stay as given."""
    chosen = {
        role: best.name
        for role, best in selection.winners.items()
        if all(isinstance(option, str) for option in plan.of(role)) and best.name != "counts"
    }
    priors = {"schedule": _MADE_UP_STEPS, **plan.priors}
    return replace(plan.choosing(**chosen).quickened(), priors=priors)
