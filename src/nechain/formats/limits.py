"""What the readers refuse, so that a damaged or hostile file costs little time and memory."""

from typing import NamedTuple


class Unpacking(NamedTuple):
    """How many bytes may be unpacked: `ratio` times the packed size, kept within two bounds."""

    least: int
    ratio: int
    most: int

    def allowed(self, packed_bytes: int) -> int:
        """The limit for a file of this size."""
        return min(max(self.least, self.ratio * packed_bytes), self.most)


LINE_BYTES = 2**20
COLUMNS = 10_000
UNPACKED_FILE = Unpacking(least=2**28, ratio=200, most=2**32)
# Snapshots that hardly change compress far better than any one table does.
UNPACKED_ARCHIVE = Unpacking(least=2**31, ratio=1000, most=2**36)
ARCHIVE_MEMBERS = 1_000_000
XML_DEPTH = 100
CUBE_CELLS = 2**31
