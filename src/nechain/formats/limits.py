"""What the readers refuse, so that a damaged or hostile file costs little time and memory."""

LINE_BYTES = 2**20
COLUMNS = 10_000
UNPACKED_FILE_BYTES = 2 * 2**30
UNPACKED_ARCHIVE_BYTES = 16 * 2**30
ARCHIVE_MEMBERS = 1_000_000
XML_DEPTH = 100
CUBE_CELLS = 2**31
