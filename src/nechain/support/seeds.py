"""One convention for seeds: a whole number fixes a result, and None draws one to record."""

import secrets
from numbers import Integral

import numpy as np

from nechain.support.errors import InputError


def settle_seed(seed: int | None) -> int:
    """The given seed, or a fresh one."""
    if seed is None:
        return secrets.randbits(32)
    if not isinstance(seed, Integral) or seed < 0:
        raise InputError(f"a seed is a whole number from 0 up, not {seed!r}")
    return int(seed)


def split_seed(seed: int, count: int) -> list[int]:
    """Independent seeds, one for each piece of work. More pieces leave the first ones alike."""
    return [int(word) for word in np.random.SeedSequence(seed).generate_state(count, np.uint64)]
