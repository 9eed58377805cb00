"""A computed rate, with how it was found and how far it can be trusted."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from math import floor, log10

CONFIDENCE = 0.95
# The width of interval that a simulated estimate aims for, in bits.
TOLERANCE = 0.004


@dataclass(frozen=True, repr=False)
class Estimate:
    """A value, and an interval that holds the truth with probability `level`.

    The level is 1 for exact values and proven bounds. `parts` add up to the value, where it has
    any. `seed` repeats a simulated estimate.
    """

    value: float
    lower: float
    upper: float
    method: str
    level: float = 1.0
    unit: str = "bits per step"
    parts: Mapping[str, float] = field(default_factory=dict, hash=False)
    seed: int | None = None

    @classmethod
    def exact(cls, parts: Mapping[str, float], method: str) -> Estimate:
        """The sum of parts that are known exactly."""
        plain = {name: float(part) + 0.0 for name, part in parts.items()}
        value = max(sum(plain.values()), 0.0)
        return cls(value, value, value, method, parts=plain)

    @property
    def width(self) -> float:
        """The length of the interval."""
        return self.upper - self.lower

    def __float__(self) -> float:
        return self.value

    def __format__(self, style: str) -> str:
        return format(self.value, style) if style else str(self)

    def __str__(self) -> str:
        if self.width == 0:
            return f"{self.value:.10f} {self.unit} ({self.method})"
        digits = min(max(1 - floor(log10(self.width)), 2), 12)
        kind = "proven bounds" if self.level == 1 else f"{self.level:.0%} interval"
        interval = f"{self.lower:.{digits}f} to {self.upper:.{digits}f}"
        return f"{self.value:.{digits}f} {self.unit} ({self.method}; {kind} {interval})"

    def __repr__(self) -> str:
        return f"<Estimate {self}>"
