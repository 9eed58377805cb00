"""Where the bits go: from a naive code, through each mechanism, to what is left as news."""

from typing import NamedTuple

from nechain.inference.explanation.result import Explanation
from nechain.inference.explanation.rhythm import RHYTHM

NAIVE, NEWS = "naive code", "left as news"


class Bar(NamedTuple):
    """One row of a waterfall chart, in bits per event."""

    name: str
    start: float
    bits: float
    # Empty for the two totals.
    sentence: str = ""

    @property
    def figure(self) -> str:
        """The bits, with a minus sign for a saving."""
        bits = -self.bits if self.sentence else self.bits
        return f"{bits:.3f}" if 0 < abs(bits) < 0.01 else f"{bits:.2f}"


def waterfall(explanation: Explanation) -> list[Bar]:
    """The naive cost, each saving, and the rest. The rhythm saves other bits: those of the time."""
    left = explanation.baseline_bits
    bars = [Bar(NAIVE, 0.0, left)]
    for row in explanation.verdicts:
        if row.present and row.mechanism != RHYTHM:
            left -= row.bits
            bars.append(Bar(row.mechanism, left, row.bits, row.sentence))
    # The savings are estimates, so they can overshoot where an event is all but certain.
    return [*bars, Bar(NEWS, 0.0, max(left, 0.0))]
