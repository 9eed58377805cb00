"""A set of nodes: a step's sources, or one source's targets.

Its members come in a fixed order, so that nothing is spent on their order: those on a short list,
by their places there; then those never seen before; then the others, from a pool, by weight.
"""

from nechain.engine.channel import WRITE, Channel
from nechain.engine.decisions import narrow
from nechain.engine.jit import inline, routine
from nechain.engine.sum_tree import leaf_at, set_weight, weight_below, weight_of
from nechain.engine.tallies import NUMBER_TALLIES, tallied_flag, tallied_number
from nechain.models.adaptive.counting import layout
from nechain.models.adaptive.counting.layout import MOST_LISTED, Memory
from nechain.support.arrays import Codes, Floats, Records

# A node's weight in both pools when it is first seen, and its gain when it is picked from one.
_FIRST_WEIGHT, _GAIN = 3.0, 4.0
# With this bound, and that on the weights, no node's share of the coder's interval rounds to zero.
_MOST_DRAWS = 32


@inline
def select(
    channel: Channel, memory: Memory, role: int, listed: Codes, wanted: Records, picks: Records
) -> None:
    """Fill `picks`. A writer gives as many `wanted` members, and a reader none."""
    for index in range(len(wanted)):
        memory.notes[wanted[index].node] = wanted[index].note
    count = _pick_listed(channel, memory, role, listed, len(wanted), picks)
    if count < len(picks):
        count = _pick_unseen(channel, memory, role, wanted, picks, count)
        _pick_from_pool(channel, memory, role, wanted, picks, count)


@inline
def _take(memory: Memory, picks: Records, count: int, node: int) -> int:
    picks[count].node, picks[count].note = node, memory.notes[node]
    memory.notes[node] = 0
    return count + 1


@inline
def _pick_listed(
    channel: Channel, memory: Memory, role: int, listed: Codes, given: int, picks: Records
) -> int:
    notes, tallies = memory.notes, memory.tallies
    count = place = 0
    while count < len(picks) and listed[place]:
        observed = place
        while given and listed[observed] and not notes[listed[observed]]:
            observed += 1
        context = 4 * role + 2 * (count > 0) + (len(picks) - count > 1)
        if not tallied_flag(channel, tallies, layout.ANY_LISTED + context, listed[observed] > 0):
            break
        first = layout.IS_THIS_ONE + context * MOST_LISTED
        while listed[place + 1] and not tallied_flag(
            channel, tallies, first + place, place == observed
        ):
            place += 1
        count = _take(memory, picks, count, listed[place])
        place += 1
    return count


@inline
def _pick_unseen(
    channel: Channel, memory: Memory, role: int, wanted: Records, picks: Records, count: int
) -> int:
    """Each is a leap from the last one in this role, since labels often count up."""
    state, tallies, pool = memory.state, memory.tallies, memory.pools[role]
    index, before = 0, count
    while count < len(picks):
        while index < len(wanted) and weight_of(pool, wanted[index].node) > 0.0:
            index += 1
        context = 2 * role + (count > before)
        flag_context = layout.IS_UNSEEN + 2 * context + (len(picks) - count > 1)
        if not tallied_flag(channel, tallies, flag_context, index < len(wanted)):
            break
        leap = wanted[index].node - state.last_unseen[role] - 1 if index < len(wanted) else 0
        is_back = tallied_flag(channel, tallies, layout.LEAP_SIGN + context, leap < 0)
        first = layout.LEAP + context * NUMBER_TALLIES
        leap = min(tallied_number(channel, tallies, first, ~leap if is_back else leap), 1 << 32)
        node = state.last_unseen[role] + 1 + (~leap if is_back else leap)
        if not 0 < node < len(memory.notes):
            channel.state.failed, node = True, 0
        state.last_unseen[role] = node
        for side in range(2):
            set_weight(memory.pools[side], node, _FIRST_WEIGHT)
        count = _take(memory, picks, count, node)
    return count


@inline
def _pick_from_pool(
    channel: Channel, memory: Memory, role: int, wanted: Records, picks: Records, count: int
) -> None:
    pool, index, passed = memory.pools[role], 0, 0.0
    while count < len(picks):
        while index < len(wanted) and not memory.notes[wanted[index].node]:
            index += 1
        node = int(wanted[index].node) if index < len(wanted) else 0
        if passed < pool[1]:
            draws = float(min(len(picks) - count, _MOST_DRAWS))
            node, passed = _lowest_draw(channel, pool, passed, draws, node)
            set_weight(pool, node, weight_of(pool, node) + _GAIN)
            passed += _GAIN
        else:
            channel.state.failed = True
        count = _take(memory, picks, count, node)


@inline
def _lowest_draw(
    channel: Channel, pool: Floats, passed: float, draws: float, node: int
) -> tuple[int, float]:
    """The lowest of some draws from the weight beyond `passed`; and the weight up to its end.

    The chance that it lies in the first share x of that weight is taken to be
    ``draws * x / (1 + (draws - 1) * x)``. This is exact for one draw. For more it has a longer tail
    than independent draws would, which suits real sets, and a reader can invert it directly.
    """
    state, whole = channel.state, pool[1] - passed
    width, is_given = float(state.width), state.mode == WRITE
    below = point = 0.0
    if is_given:
        below = weight_below(pool, node)
    else:
        share = state.low / width
        point = min(float(int(whole * share / (draws - (draws - 1.0) * share))), whole - 1.0)
    while True:
        if not is_given:
            node, below = leaf_at(pool, passed + point)
        low = below - passed
        high = low + weight_of(pool, node)
        start = int(width * (draws * low / (whole + (draws - 1.0) * low)))
        end = int(width * (draws * high / (whole + (draws - 1.0) * high)))
        if is_given or start <= state.low < end:
            narrow(channel, start, end)
            return node, passed + high
        # Rounding put the point just over the edge of a node.
        point = high if state.low >= end else low - 1.0


@routine
def halve_weights(pool: Floats) -> None:
    """Let the past count for less. Weights stay whole numbers, so that their sums are exact."""
    leaves = len(pool) >> 1
    for leaf in range(leaves, 2 * leaves):
        pool[leaf] = float(int(pool[leaf] + 1.0) >> 1)
    for branch in range(leaves - 1, 0, -1):
        pool[branch] = pool[2 * branch] + pool[2 * branch + 1]
