"""Which chains have a stationary law, and the chain of their sizes."""

import numpy as np

from nechain.models.chain.definition import ChainDefinition
from nechain.models.chain.laws import Independent
from nechain.models.chain.schedule import LARGEST_SIZE, Schedule
from nechain.support.errors import ModelError, TooLargeError
from nechain.theory.stationary.sizes import SizeChain

# An unbounded chain is cut off where its geometric tail has fallen by e to this power.
_TAIL_DEPTH = 60


def known_sizes(chain: ChainDefinition) -> SizeChain | None:
    """The chain of sizes from one node up, or None if sizes do not form one.

    Raises ModelError if the schedule shows that the chain is not ergodic.
    """
    schedule = chain.schedule
    if not isinstance(schedule, Schedule):
        return None
    add, remove = schedule.add, schedule.remove
    for size in np.flatnonzero(add[:-1] == 0)[:1] + 1:
        raise _not_ergodic(f"add is 0 at size {size}, so larger graphs are never reached")
    if schedule.unbounded and add[-1] >= remove[-1] and add[-1] > 0:
        raise _not_ergodic("it has no largest size, and adds nodes at least as often as it removes")
    for size in np.flatnonzero(remove[1:] == 0)[:1] + 2:
        raise _not_ergodic(f"remove is 0 at size {size}, so smaller graphs never come back")
    if remove[0] > 0:
        return None
    sizes = _with_tail(add, remove) if add[-1] > 0 else SizeChain(add, remove)
    if chain.rate is None and (add + remove > 1 - 1e-15).all():
        raise _not_ergodic("same is 0 at every size, so odd and even sizes alternate")
    return sizes


def size_chain(chain: ChainDefinition) -> SizeChain:
    """The chain of sizes, or a ModelError that says why there is none."""
    sizes = known_sizes(chain)
    if sizes is None:
        raise ModelError("this needs a schedule by size, in which the last node cannot leave")
    return sizes


def erdos_renyi_q(chain: ChainDefinition) -> float | None:
    """The probability of a link, if the closed forms of section 6 hold for the chain."""
    if chain.is_erdos_renyi and isinstance(chain.attachment, Independent) and known_sizes(chain):
        return chain.attachment.q
    return None


def _with_tail(add: np.ndarray, remove: np.ndarray) -> SizeChain:
    more = int(np.ceil(_TAIL_DEPTH / np.log(remove[-1] / add[-1])))
    if more > LARGEST_SIZE:
        raise TooLargeError(f"the sizes spread past {LARGEST_SIZE:,}; give the schedule a largest")
    return SizeChain(np.r_[add, np.full(more - 1, add[-1]), 0.0], np.pad(remove, (0, more), "edge"))


def _not_ergodic(reason: str) -> ModelError:
    return ModelError(f"the chain is not ergodic, so it has no stationary law: {reason}")
