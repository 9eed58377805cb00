"""Numbers and tables as plain text."""

from collections.abc import Sequence


def shown(value: float | None) -> str:
    """A number for a sentence: three digits, or a question mark for none."""
    if value is None:
        return "?"
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def aligned(rows: Sequence[Sequence[str]], sides: str) -> str:
    """Rows as lines, each column set to the left (<) or right (>). A lone cell is a heading."""
    full = [row for row in rows if len(row) > 1]
    widths = [max(map(len, column)) for column in zip(*full, strict=True)]
    return "\n".join(
        "  ".join(
            f"{cell:{side}{width}}" for cell, side, width in zip(row, sides, widths, strict=False)
        ).rstrip()
        for row in rows
    )
