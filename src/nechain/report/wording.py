"""Small pieces of English, and users' text made safe to show."""

import unicodedata
from collections.abc import Iterable

# Control characters, lone surrogates, line separators, and marks that reverse the text after them.
_UNSAFE_CATEGORIES = {"Cc", "Cs", "Zl", "Zp"}
_REVERSING = set("\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069")


def printable(value: object, longest: int | None = None) -> str:
    """A label or a name as typed, but for escaped control characters and a cut past `longest`."""
    text = "".join(
        ascii(letter)[1:-1]
        if unicodedata.category(letter) in _UNSAFE_CATEGORIES or letter in _REVERSING
        else letter
        for letter in str(value)
    )
    return text if longest is None or len(text) <= longest else text[: longest - 3] + "..."


def listed(phrases: Iterable[str]) -> str:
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
