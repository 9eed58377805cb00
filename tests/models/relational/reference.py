"""The running statistics of contacts, worked out from the whole past each time."""

import math


def counter(times, now, scales):
    if not times:
        return [0.0] * 8
    age = now - max(times)
    return [
        math.log1p(len(times)),
        *(math.log1p(scale / (age + scales[0] / 4)) for scale in scales),
        *(math.log1p(sum(math.exp((t - now) / scale) for t in times)) for scale in scales[1:3]),
        math.log1p(times.count(now)),
    ]


COUNTER_NAMES = ["count", *(f"recency {k}" for k in (1, 2, 3, 4)), "rate 2", "rate 3", "this step"]


def named(subject, times, now, scales):
    values = counter(times, now, scales)
    return {f"{subject} {name}": value for name, value in zip(COUNTER_NAMES, values, strict=True)}


def last_met(past, node):
    return {b if a == node else a: time for time, a, b in past if node in (a, b)}


def target_statistics(past, source, target, now, scales):
    """Most statistics of a directed pair, by name. `past` lists time, source and target."""
    mine, theirs = last_met(past, source), last_met(past, target)
    common = mine.keys() & theirs.keys()

    def paths(scale):
        def weight(time):
            return scale / (scale + now - time)

        return math.log1p(sum(weight(mine[node]) * weight(theirs[node]) for node in common))

    forward = [time for time, a, b in past if (a, b) == (source, target)]
    return {
        **named("target sent", [time for time, a, _ in past if a == target], now, scales),
        **named("target received", [time for time, _, b in past if b == target], now, scales),
        **named("pair", forward, now, scales),
        **named("reverse pair", [t for t, a, b in past if (b, a) == (source, target)], now, scales),
        "target degree": math.log1p(len(theirs)),
        "target time since arrival": math.log1p(
            (now - min(time for time, a, b in past if target in (a, b))) / scales[1]
        ),
        "pair has a past": float(bool(forward)),
        "common partners": math.log1p(len(common)),
        "any common partners": float(bool(common)),
        "common partners lately": paths(scales[2]),
        "common partners now": paths(scales[0]),
    }


def rows_of(history):
    table = history.table
    times = (history.times - history.times[0])[table.row_steps()]
    return list(zip(times.tolist(), table.source.tolist(), table.target.tolist(), strict=True))
