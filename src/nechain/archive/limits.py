"""The format's limits. What an archive claims is held against them before memory is taken."""

from typing import Annotated

import msgspec

RECORD_BYTES = 1 << 31
DESCRIPTION_BYTES = 1 << 28
BLOCK_STEPS = 1 << 26
ROWS = 1 << 28

type Count = Annotated[int, msgspec.Meta(ge=0, le=ROWS)]
type StepCount = Annotated[int, msgspec.Meta(ge=0, le=BLOCK_STEPS)]
type Whole = Annotated[int, msgspec.Meta(ge=-(2**63), le=2**63 - 1)]
