"""The compiled pass that compares each pair's and node's recent counts with its own baseline.

An entity is a pair, a source, a target, or the new partners of a source or of a target. Each has
exponentially decayed counts c at three time scales. Its baseline m at a scale is the mean of c as
its own events saw it, so a pair that always comes in bursts has a high one. Time is measured in
the stream's pace, its mean gap between steps.

A step is counted whole before anything is scored, so the order of its rows changes nothing.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nechain.engine.jit import inline, kernel, routine
from nechain.history.events import CONTACT, NO_NODE
from nechain.support.arrays import Bytes, Codes, Floats, Ints, Record, Records

# A table's column of 64-bit keys, which stand where its codes did.
type Keys = NDArray[Any]

PAIR, SOURCE, TARGET, NEW_TARGETS, NEW_SOURCES = range(5)
KINDS = 5
# Counts decay at the first three time scales, and the activity behind surprise at the last three.
TIME_SCALES = (0.5, 6.0, 72.0, 864.0)
SCALES = 3
# Evidence above this is left out of every baseline. No alert needs less.
OUTLIER_EVIDENCE = 14.0
# The null distribution of the evidence is judged by its maxima in this many blocks of steps.
BLOCKS = 64
# A node must have been in this many steps for its absence to be judged.
BUSY_STEPS = 100
LEAST_BEATS = 16
# A change becomes the norm once it has lasted for this share of the stream, and this many paces.
LASTING_SHARE, LEAST_LASTING = 1 / 8, 1024.0
EMPTY = -1

_BLOCK_STEPS, _BLOCK_PAIRS = 256, 4096
# The upper quartile of those maxima is below this if events are a Poisson process.
_POISSON_MAXIMUM = 5.0
# Every test's inflation is at least this power of the largest.
_SHARED_EXPONENT = 0.3
_LONGEST_GAP = 1024.0
_PACE_MEMORY = 65536.0
_BASELINE_MEMORY = 256.0
# A count teaches its baseline as if it were at most this many times larger.
_WINSOR_RATIO = 4.0
# The weights of excess beside surprise, and the ratio to the long-run mean at which one begins.
_EXCESS_WEIGHT, _SUSTAINED_WEIGHT, _SUSTAINED_RATIO = 0.75, 4.0, 64.0
_ONSET_EVIDENCE, _USUAL_RATIO = 2.0, 2.0
# A gap of a Poisson process is this near the last with a probability below 1/5.
_BEAT_TOLERANCE, _EVIDENCE_PER_BEAT = 0.25, math.log(5)
_LEAST_CHECK_STRIDE = 16
_ROWS_PER_CALL = 1 << 20

ENTITY = np.dtype(
    [
        ("key", np.int64),
        # For a node, the key of its label.
        ("node", np.int64),
        ("kind", np.int32),
        # Its place among the observations of the step in hand.
        ("observation", np.int32),
        ("last_step", np.int64),
        ("last_clock", np.float64),
        ("gap", np.float32),
        ("is_assessed", np.bool_),
        ("is_accepted", np.bool_),
        ("counts", np.float32, SCALES),
        ("baseline", np.float32, SCALES),
        ("dispersion", np.float32, SCALES),
        ("weight", np.float32, SCALES),
        # Like the counts, but a pair counts once in a step. `total` does not decay.
        ("activity", np.float32, SCALES),
        ("total", np.float64),
        # Its count at the longest scale, the rows of this step, and all its rows, winsorised.
        ("long_count", np.float64),
        ("step_rows", np.float64),
        ("all_rows", np.float64),
        ("surprise", np.float32),
        ("excess", np.float32),
        ("evidence", np.float32),
        # The largest ratio of a slow count to its baseline.
        ("slow_ratio", np.float32),
        # Where its present excess began.
        ("onset_step", np.int64),
        ("onset_clock", np.float64),
        # For a pair: its run of equal gaps, in elapsed time.
        ("last_elapsed", np.float64),
        ("period", np.float64),
        ("beats", np.int32),
        ("most_beats", np.int32),
        ("first_beat_step", np.int64),
        # For a node: the steps that it had contacts in, and its absences, in ticks.
        ("steps", np.float64),
        ("last_tick", np.float64),
        ("ticks_observed", np.float64),
        ("longest_absence", np.float64),
    ],
    align=True,
)
STREAM = np.dtype(
    [
        ("is_directed", np.bool_),
        ("is_frozen", np.bool_),
        ("keeps_pace", np.bool_),
        ("steps", np.int64),
        ("entities", np.int64),
        ("busy_nodes", np.int64),
        # Gaps are divided by the first, so that their unit cannot even change the rounding.
        ("unit", np.float64),
        ("elapsed", np.float64),
        ("least_gap", np.float64),
        ("pace", np.float64),
        ("pace_weight", np.float64),
        # The time in paces; and in ticks, which are steps less those that a flood adds.
        ("clock", np.float64),
        ("ticks", np.float64),
        # How much of the last step was usual traffic.
        ("usual_share", np.float64),
        # The clock, as it stood when the baselines last learnt.
        ("clock_learnt", np.float64),
        ("activity", np.float64, SCALES),
        ("total", np.float64),
        ("new_pairs", np.float64),
        ("new_nodes", np.float64),
        ("blocks", np.int64),
        ("block_steps", np.int64),
        ("block_pairs", np.int64),
        ("block_maxima", np.float64, (KINDS, BLOCKS)),
        ("inflation", np.float64, KINDS),
        ("least_inflation", np.float64),
        # How much of the outputs has been filled.
        ("observations", np.int64),
        ("absences", np.int64),
    ],
    align=True,
)
# One distinct pair in one step. A node's own event is a pair with a made-up target.
OBSERVATION = np.dtype(
    [
        ("step", np.int64),
        ("row", np.int64),
        ("rows", np.int32),
        ("entities", np.int32, KINDS),
        ("surprise", np.float32),
        ("excess", np.float32),
        # The strongest evidence among its entities, which kind has it, and since when.
        ("evidence", np.float32),
        ("kind", np.int8),
        ("is_accepted", np.bool_),
        ("is_new_pair", np.bool_),
        ("is_new_source", np.bool_),
        ("is_new_target", np.bool_),
        # Its run of equal gaps, and whether the pair has had none so long.
        ("is_longest_run", np.bool_),
        ("beats", np.int32),
        ("beat_evidence", np.float32),
        ("onset_step", np.int64),
        ("first_beat_step", np.int64),
    ],
    align=True,
)
# A busy node that has been absent for too long.
ABSENCE = np.dtype(
    [
        ("step", np.int64),
        ("onset_step", np.int64),
        ("node", np.int64),
        ("evidence", np.float64),
        ("is_accepted", np.bool_),
    ],
    align=True,
)


@kernel
def hash_labels(text: Bytes, ends: Ints, keys: Ints) -> None:
    """A non-negative key for each label, whose UTF-8 bytes lie end to end in `text`."""
    start = 0
    for label in range(len(ends)):
        key = 0
        for place in range(start, ends[label]):
            key = _combined(key, int(text[place]))
        keys[label], start = key, ends[label]


@kernel
def build_index(stream: Record, entities: Records, index: Codes, busy: Codes) -> None:
    """Fill an empty hash index, and the list of busy nodes."""
    stream.busy_nodes = 0
    for slot in range(stream.entities):
        index[_place(entities, index, entities[slot].key)] = slot
        if entities[slot].steps >= BUSY_STEPS:
            busy[stream.busy_nodes] = slot
            stream.busy_nodes += 1


@kernel
def observe(
    stream: Record,
    entities: Records,
    index: Codes,
    busy: Codes,
    most_entities: int,
    first: int,
    gaps: Floats,
    offsets: Ints,
    event: Bytes,
    source: Keys,
    target: Keys,
    observations: Records,
    observation_of_row: Codes,
    absences: Records,
) -> int:
    """Take steps from `first` on, until room runs out. Returns the first step not taken."""
    for step in range(first, len(gaps)):
        start, stop = offsets[step], offsets[step + 1]
        if (
            stream.entities > most_entities
            or stream.entities + KINDS * (stop - start) > len(entities)
            or stream.absences + stream.busy_nodes + 2 * (stop - start) > len(absences)
            or start - offsets[first] > _ROWS_PER_CALL
        ):
            return step
        gap = _advance(stream, gaps[step])
        opening = stream.observations
        for row in range(start, stop):
            one, other = _ends(stream, event[row], source[row], target[row])
            slot = _slot(stream, entities, index, PAIR, _combined(one, other))
            pair = entities[slot]
            if pair.last_step != stream.steps:
                pair.observation = stream.observations - opening
                seen = observations[stream.observations]
                seen.step, seen.row, seen.entities[PAIR] = step, row, slot
                stream.observations += 1
                _count_beat(stream, pair, seen)
                _decay(stream, pair)
            observation_of_row[row] = opening + pair.observation
            observations[opening + pair.observation].rows += 1
        for place in range(opening, stream.observations):
            row = observations[place].row
            one, other = _ends(stream, event[row], source[row], target[row])
            _predict(stream, entities, index, observations[place], one, other)
            if event[row] == CONTACT:
                for kind in (SOURCE, TARGET):
                    _count_presence(stream, entities, busy, observations[place].entities[kind])
        for place in range(opening, stream.observations):
            _count(stream, entities, observations[place])
        is_outlier, least_ratio = False, np.inf if stop > start else 0.0
        for place in range(opening, stream.observations):
            least_ratio = min(least_ratio, _assess(stream, entities, observations[place]))
            is_outlier |= observations[place].evidence > OUTLIER_EVIDENCE
        stream.usual_share = _USUAL_RATIO / max(least_ratio, _USUAL_RATIO)
        _find_absences(stream, entities, busy, absences, step)
        if not stream.is_frozen:
            _learn_null(stream, stream.observations - opening)
            if gap > 0 and not (is_outlier or stream.keeps_pace):
                stream.pace_weight = min(stream.pace_weight + 1, _PACE_MEMORY)
                stream.pace += (gap - stream.pace) / stream.pace_weight
    return len(gaps)


@inline
def _combined(one: int, other: int) -> int:
    """A 63-bit hash of two numbers, in order."""
    mixed = np.uint64(one) * np.uint64(0x9E3779B97F4A7C15) + np.uint64(other) + np.uint64(1)
    mixed = (mixed ^ mixed >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
    mixed = (mixed ^ mixed >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
    return np.int64((mixed ^ mixed >> np.uint64(31)) >> np.uint64(1))  # type: ignore[return-value]


@inline
def _ends(stream: Record, event: int, source: int, target: int) -> tuple[int, int]:
    if target == NO_NODE:
        return source, np.int64(event) + 1  # type: ignore[return-value]
    if stream.is_directed or source < target:
        return source, target
    return target, source


@inline
def _place(entities: Records, index: Codes, key: int) -> int:
    """Where the key is in the index, or else where it would go, by linear probing."""
    place = key & len(index) - 1
    while index[place] != EMPTY and entities[index[place]].key != key:
        place = place + 1 & len(index) - 1
    return place


@routine
def _slot(stream: Record, entities: Records, index: Codes, kind: int, subject: int) -> int:
    """The place of an entity, which is made if it is not there."""
    if not stream.is_directed and kind in (TARGET, NEW_SOURCES):
        kind -= 1
    key = subject ^ kind
    place = _place(entities, index, key)
    if index[place] == EMPTY:
        index[place] = stream.entities
        made = entities[stream.entities]
        made.key, made.node, made.kind, made.last_clock = key, subject, kind, -np.inf
        for scale in range(SCALES):
            made.baseline[scale] = made.dispersion[scale] = 1.0
        stream.entities += 1
    slot: int = index[place]
    return slot


@routine
def _advance(stream: Record, gap: float) -> float:
    """Begin a step. Returns its gap, capped, in the stream's unit; or 0 if it follows no step."""
    stream.steps += 1
    paces = _LONGEST_GAP if stream.steps > 1 else 0.0
    if math.isnan(gap):
        gap = 0.0
        stream.elapsed += paces * stream.pace
    else:
        if stream.unit == 0:
            stream.unit, stream.pace, stream.least_gap = gap, 1.0, 1.0
        gap /= stream.unit
        stream.elapsed += gap
        stream.least_gap = min(stream.least_gap, gap)
        gap = min(gap, _LONGEST_GAP * stream.pace)
        paces = gap / stream.pace
    stream.clock += paces
    if not stream.is_frozen:
        stream.clock_learnt = stream.clock
    stream.ticks += min(4 * paces, 1.0) * stream.usual_share
    for scale in range(SCALES):
        stream.activity[scale] *= _decay_factor(paces, scale + 1)
    return gap


@inline
def _decay_factor(paces: float, scale: int) -> float:
    # Cutting the tail saves time, and keeps clear of subnormal numbers.
    return math.exp(-paces / TIME_SCALES[scale]) if paces < 16 * TIME_SCALES[scale] else 0.0


@routine
def _decay(stream: Record, entity: Record) -> None:
    """Bring an entity's counts up to the present step."""
    gap = stream.clock - entity.last_clock
    entity.gap, entity.last_step, entity.last_clock = gap, stream.steps, stream.clock
    entity.is_assessed = False
    factor = _decay_factor(gap, 0)
    for scale in range(SCALES):
        entity.counts[scale] *= factor
        factor = _decay_factor(gap, scale + 1)
        entity.activity[scale] *= factor
    entity.long_count *= factor
    entity.step_rows = 0.0


@routine
def _count_beat(stream: Record, pair: Record, seen: Record) -> None:
    """Lengthen or restart a pair's run of equal gaps. Being in every tick of a clock is no run."""
    gap = stream.elapsed - pair.last_elapsed
    if abs(gap - pair.period) <= _BEAT_TOLERANCE * pair.period and gap > 1.5 * stream.least_gap:
        pair.beats += 1
        pair.period += (gap - pair.period) / min(pair.beats + 1, LEAST_BEATS)
    else:
        pair.beats, pair.period = 0, gap if pair.total else 0.0
        pair.first_beat_step = pair.last_step
    pair.last_elapsed = stream.elapsed
    seen.beats, seen.first_beat_step = pair.beats, pair.first_beat_step
    seen.beat_evidence = _EVIDENCE_PER_BEAT * pair.beats / stream.least_inflation
    seen.is_longest_run = pair.beats > pair.most_beats
    pair.most_beats = max(pair.most_beats, pair.beats)


@routine
def _share(stream: Record, entities: Records, slot: int) -> float:
    """An entity's share of all activity before this step, averaged over four time scales."""
    if slot == EMPTY:
        return 0.0
    entity = entities[slot]
    gap, share = stream.clock - entity.last_clock, entity.total / (stream.total + 1)
    for scale in range(SCALES):
        factor = _decay_factor(gap, scale + 1) if gap else 1.0
        share += entity.activity[scale] * factor / (stream.activity[scale] + 1)
    return float(share / (SCALES + 1))


@routine
def _predict(
    stream: Record,
    entities: Records,
    index: Codes,
    seen: Record,
    source: int,
    target: int,
) -> None:
    """Find an observation's entities, and its surprise given the earlier steps.

    A pair is drawn from those seen before, in either direction; or, as often as pairs have been
    new, from the product of its nodes' shares.
    """
    pair = entities[seen.entities[PAIR]]
    seen.is_new_pair = pair.total == 0
    product = 1.0
    for kind in (SOURCE, TARGET):
        node = source if kind == SOURCE else target
        slot = _slot(stream, entities, index, kind, node)
        seen.entities[kind], seen.entities[kind + 2] = slot, EMPTY
        if entities[slot].last_step != stream.steps:
            _decay(stream, entities[slot])
        share = _share(stream, entities, slot)
        if stream.is_directed:
            opposite = index[_place(entities, index, node ^ (SOURCE + TARGET - kind))]
            share = 0.8 * share + 0.2 * _share(stream, entities, opposite)
        if share > 0:
            product *= share + 1 / (8 * (stream.total + 1))
        else:
            product *= (stream.new_nodes + 1) / (8 * (stream.total + 1))
            seen.is_new_source |= kind == SOURCE
            seen.is_new_target |= kind == TARGET
        if seen.is_new_pair:
            slot = seen.entities[kind + 2] = _slot(stream, entities, index, kind + 2, node)
            if entities[slot].last_step != stream.steps:
                _decay(stream, entities[slot])
    if seen.entities[SOURCE] == seen.entities[TARGET]:
        # An undirected loop has only one end to count.
        seen.entities[TARGET] = seen.entities[NEW_SOURCES] = EMPTY
    repeat = _share(stream, entities, seen.entities[PAIR])
    if stream.is_directed:
        reverse = index[_place(entities, index, _combined(target, source))]
        repeat = 0.75 * repeat + 0.25 * _share(stream, entities, reverse)
    novelty = (stream.new_pairs + 1) / (stream.total + 2)
    bits = max(-math.log2((1 - novelty) * repeat + novelty * product), 0.0)
    # The later events of a burst keep most of the surprise of its first.
    pair.surprise = bits + max(pair.surprise - bits, 0.0) * _decay_factor(pair.gap, 1)
    seen.surprise = pair.surprise


@routine
def _count(stream: Record, entities: Records, seen: Record) -> None:
    stream.total += 1
    stream.new_pairs += seen.is_new_pair
    for scale in range(SCALES):
        stream.activity[scale] += 1
    for kind in range(KINDS):
        if seen.entities[kind] != EMPTY:
            entity = entities[seen.entities[kind]]
            stream.new_nodes += entity.total == 0 and kind in (SOURCE, TARGET)
            entity.total += 1
            entity.step_rows += seen.rows
            for scale in range(SCALES):
                entity.counts[scale] += seen.rows if kind <= TARGET else 1
                entity.activity[scale] += 1


@routine
def _assess(stream: Record, entities: Records, seen: Record) -> float:
    """Sum the excess of an observation's entities, and keep the strongest evidence.

    Returns how many times more frequent than usual it has been of late.
    """
    excess = ratio = 0.0
    for kind in range(KINDS):
        if seen.entities[kind] != EMPTY:
            entity = entities[seen.entities[kind]]
            if not entity.is_assessed:
                _compare_and_learn(stream, entity)
            excess, ratio = excess + entity.excess, max(ratio, entity.slow_ratio)
            if entity.evidence > seen.evidence and (entity.is_accepted or _goes_on(entity)):
                seen.evidence, seen.kind, seen.onset_step = entity.evidence, kind, entity.onset_step
                seen.is_accepted = entity.is_accepted
    seen.excess = excess
    if seen.kind in (SOURCE, TARGET) and seen.is_new_pair:
        # A node's excess that is mostly with new partners is named for them.
        node, partners = entities[seen.entities[seen.kind]], entities[seen.entities[seen.kind + 2]]
        if 2 * partners.counts[1] > node.counts[1]:
            seen.kind += 2
    return ratio


@inline
def _goes_on(entity: Record) -> bool:
    """Whether an excess still comes at half its rate, and is not just left in the long count."""
    lately, longer = entity.counts[1] - entity.baseline[1], entity.counts[2] - entity.baseline[2]
    return bool(2 * lately / TIME_SCALES[1] >= longer / TIME_SCALES[2])


@routine
def _compare_and_learn(stream: Record, entity: Record) -> None:
    """The excess grows with the sum of log2(c / m) over the scales at which c > m.

    The evidence is the largest quasi-Poisson log-likelihood ratio, (c ln(c / m) - c + m) over the
    dispersion, divided by the stream's inflation factor.
    """
    excess = deviance = 0.0
    for scale in range(SCALES):
        count, usual = np.float64(entity.counts[scale]), np.float64(entity.baseline[scale])
        if count > usual:
            log_ratio = math.log(count / usual)
            excess += log_ratio
            spread = max(np.float64(entity.dispersion[scale]), 1.0)
            deviance = max(deviance, float((count * log_ratio - count + usual) / spread))
    entity.is_assessed, entity.is_accepted = True, False
    entity.excess = _EXCESS_WEIGHT * excess / math.log(2) + _sustained_excess(stream, entity)
    entity.evidence = deviance / stream.inflation[entity.kind]
    if deviance < _ONSET_EVIDENCE or entity.gap > TIME_SCALES[SCALES - 1]:
        entity.onset_step, entity.onset_clock = stream.steps, stream.clock
    if stream.is_frozen:
        return
    if entity.evidence <= OUTLIER_EVIDENCE:
        maxima, block = stream.block_maxima, stream.blocks % BLOCKS
        maxima[entity.kind, block] = max(maxima[entity.kind, block], deviance)
        for scale in range(SCALES):
            # Events within one time scale of each other count as one sample.
            weight = min(entity.gap / TIME_SCALES[scale], 1.0)
            entity.weight[scale] = min(entity.weight[scale] + weight, _BASELINE_MEMORY)
            rate, usual = weight / (entity.weight[scale] + 1.0), np.float64(entity.baseline[scale])
            error = min(np.float64(entity.counts[scale]), _WINSOR_RATIO * usual) - usual
            entity.dispersion[scale] += rate * (error * error / usual - entity.dispersion[scale])
            entity.baseline[scale] += rate * error
    elif stream.clock - entity.onset_clock > max(LEAST_LASTING, LASTING_SHARE * stream.clock):
        entity.is_accepted = True
        for scale in range(SCALES):
            entity.baseline[scale] = max(entity.baseline[scale], entity.counts[scale])
            entity.weight[scale] = 0.0


@inline
def _sustained_excess(stream: Record, entity: Record) -> float:
    """The excess of a pair or node over its mean since the stream began, which is slow to rise."""
    if entity.kind > TARGET:
        return 0.0
    entity.long_count += entity.step_rows
    usual = 1 + entity.all_rows * TIME_SCALES[-1] / (stream.clock_learnt + TIME_SCALES[-1])
    ratio = entity.long_count / usual
    entity.slow_ratio = max(ratio, entity.counts[SCALES - 1] / entity.baseline[SCALES - 1])
    if not stream.is_frozen:
        entity.all_rows += entity.step_rows * min(_WINSOR_RATIO / ratio, 1.0)
    if ratio <= _SUSTAINED_RATIO:
        return 0.0
    return _SUSTAINED_WEIGHT * math.log2(ratio / _SUSTAINED_RATIO)


@routine
def _learn_null(stream: Record, pairs: int) -> None:
    """At the end of a block, set each kind's inflation from the upper quartile of block maxima."""
    stream.block_steps += 1
    stream.block_pairs += pairs
    if stream.block_steps < _BLOCK_STEPS and stream.block_pairs < _BLOCK_PAIRS:
        return
    stream.block_steps = stream.block_pairs = 0
    stream.blocks += 1
    maxima, count = stream.block_maxima, min(stream.blocks - 1, BLOCKS - 1)
    for kind in range(KINDS):
        # In the first block the baselines are still rising from nothing, so it is dropped.
        maxima[kind, stream.blocks % BLOCKS if count else 0] = 0.0
        if count < 2:
            continue
        quartile = 0.0
        for block in range(BLOCKS):
            at_least = 0
            for other in range(BLOCKS):
                at_least += maxima[kind, other] >= maxima[kind, block]
            if at_least > count // 4:
                quartile = max(quartile, maxima[kind, block])
        # Few blocks may not have shown all that is usual.
        stream.inflation[kind] = max(quartile * (1 + 4 / count) / _POISSON_MAXIMUM, 1.0)
    # Where any kind is overdispersed, the others have rarer bursts than the blocks show.
    least = 1.0
    for kind in range(KINDS):
        least = max(least, stream.inflation[kind] ** _SHARED_EXPONENT)
    for kind in range(KINDS):
        stream.inflation[kind] = max(stream.inflation[kind], least)
    stream.least_inflation = least


@inline
def _absence_evidence(stream: Record, node: Record, absence: float) -> float:
    """The steps that a node was expected in while absent, less if it has had long absences."""
    expected = absence * node.steps / node.ticks_observed / stream.least_inflation
    return float(min(expected, 0.5 * OUTLIER_EVIDENCE * absence / node.longest_absence))


@inline
def _is_judged(stream: Record, node: Record) -> bool:
    """Whether a node is busy, and has been for most of the stream or for very long."""
    is_old = node.ticks_observed >= min(stream.ticks / 2, _PACE_MEMORY)
    return bool(node.steps >= BUSY_STEPS and is_old and node.longest_absence > 0)


@routine
def _count_presence(stream: Record, entities: Records, busy: Codes, slot: int) -> None:
    """Learn from the absence that a node ends, unless that was an outlier."""
    if slot == EMPTY or entities[slot].last_tick == stream.ticks:
        return
    node = entities[slot]
    absence, node.last_tick = stream.ticks - node.last_tick, stream.ticks
    if stream.is_frozen:
        return
    if _is_judged(stream, node) and _absence_evidence(stream, node, absence) > OUTLIER_EVIDENCE:
        return
    if node.steps:
        node.ticks_observed += absence
        node.longest_absence = max(node.longest_absence, absence)
    node.steps += 1
    if node.steps == BUSY_STEPS:
        busy[stream.busy_nodes] = slot
        stream.busy_nodes += 1


@routine
def _find_absences(
    stream: Record, entities: Records, busy: Codes, absences: Records, step: int
) -> None:
    """Check the busy nodes, so seldom that it costs at most eight checks a step."""
    stride = _LEAST_CHECK_STRIDE
    while 8 * stride < stream.busy_nodes:
        stride *= 2
    if stream.steps % stride:
        return
    for place in range(stream.busy_nodes):
        node = entities[busy[place]]
        absence = stream.ticks - node.last_tick
        if _is_judged(stream, node) and _absence_evidence(stream, node, absence) > OUTLIER_EVIDENCE:
            found = absences[stream.absences]
            stream.absences += 1
            found.step, found.onset_step, found.node = step, node.last_step, node.node
            found.evidence = _absence_evidence(stream, node, absence)
            if absence > LASTING_SHARE * node.ticks_observed and not stream.is_frozen:
                # A longest absence of 0 suspends judgement until the node returns, and sets it.
                found.is_accepted, node.longest_absence = True, 0.0
