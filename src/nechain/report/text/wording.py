"""Small pieces of English."""

from collections.abc import Iterable


def with_and(phrases: Iterable[str]) -> str:
    """As in "a, b and c"."""
    *others, last = [*phrases] or [""]
    return f"{', '.join(others)} and {last}" if others else last


def sentence(text: object) -> str:
    """With a capital letter and a full stop."""
    words = str(text).rstrip(".")
    return f"{words[:1].upper()}{words[1:]}."


def rounded(value: float) -> str:
    """A measurement to about three digits, without an exponent where it can do without."""
    return f"{value:,.0f}" if abs(value) >= 99.95 else f"{value:.3g}"


def percent(share: float) -> str:
    """A share such as 0.013, as "1.3%"."""
    return f"{100 * share:.0f}%" if share >= 0.1 else f"{100 * share:.2g}%"


def chance(probability: float) -> str:
    """A small probability as odds, which mean little past one in a billion."""
    if probability < 1e-9:
        return "under 1 in a billion"
    return f"about 1 in {float(f'{1 / probability:.1g}'):,.0f}"
