"""What the readers refuse, so that a damaged or hostile file costs little time and memory."""

from typing import NamedTuple


class ScaledLimit(NamedTuple):
    """A limit of `ratio` times the input's size, kept within two bounds."""

    least: int
    ratio: int
    most: int

    def allowed(self, size: int) -> int:
        """The limit for an input of this size."""
        return min(max(self.least, self.ratio * size), self.most)


LINE_BYTES = 2**20
COLUMNS = 10_000
# A table of short rows takes up to 30 times its own size in memory.
UNPACKED_FILE = ScaledLimit(least=2**25, ratio=200, most=2**32)
# Snapshots that hardly change compress far better than any one table does.
UNPACKED_ARCHIVE = ScaledLimit(least=2**31, ratio=1000, most=2**36)
# Cells, not bytes: Parquet stores a run of equal values in next to no room.
PARQUET_CELLS = ScaledLimit(least=2**24, ratio=200, most=2**40)
# A sheet is read as a dense rectangle, of at most so many cells for each one that is filled.
SHEET_AREA = ScaledLimit(least=2**23, ratio=10, most=2**40)
ARCHIVE_MEMBERS = 1_000_000
XML_DEPTH = 100
CUBE_CELLS = 2**31
