"""Numbers, lists and values from users' files, as messages and reports show them."""

import re
from collections.abc import Iterable, Sequence

# Control characters, lone surrogates, line separators, and marks that reverse the text after them.
UNPRINTABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\ud800-\udfff\u2028-\u202e\u2066-\u2069]")
_QUOTED_CHARACTERS = 60
_LISTED_NAMES = 8


def counted(count: int, noun: str) -> str:
    """A count and its noun, as in "1 edge" or "2,000 edges"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def quoted(value: object) -> str:
    """A value from a file, short and safe to print."""
    text = str(value)
    return repr(text if len(text) <= _QUOTED_CHARACTERS else text[:_QUOTED_CHARACTERS] + "...")


def listed(names: Sequence[str]) -> str:
    """The first few names, safe to print."""
    shown = printable(", ".join(name[:_QUOTED_CHARACTERS] for name in names[:_LISTED_NAMES]))
    hidden = len(names) - _LISTED_NAMES
    return f"{shown} and {hidden:,} more" if hidden > 0 else shown


def printable(value: object, longest: int | None = None) -> str:
    """Text that cannot steer a terminal: control characters are spelt out. Cut past `longest`."""
    text = UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(value))
    return text if longest is None or len(text) <= longest else text[: longest - 3] + "..."


def printable_lines(text: str) -> str:
    """Like `printable`, for text of several lines: line ends and tabs are kept."""
    return UNPRINTABLE.sub(
        lambda found: found[0] if found[0] in "\n\t" else printable(found[0]),
        text.replace("\r\n", "\n"),
    )


def first_line(error: BaseException) -> str:
    """The part of a library's message that names the cause."""
    return printable(str(error).strip().partition("\n")[0][:200]) or type(error).__name__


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


def as_odds(probability: float) -> str:
    """A small probability as odds, which mean little past one in a billion."""
    if probability < 1e-9:
        return "under 1 in a billion"
    return f"about 1 in {float(f'{1 / probability:.1g}'):,.0f}"
