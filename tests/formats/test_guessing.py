import numpy as np
import polars as pl
import pytest

import nechain as nc

ROWS = 400


def columns_of(seed):
    """Columns such as headerless files have. u and v are the nodes, and t... are times."""
    random = np.random.default_rng(seed)
    u, v = random.integers(1, 60, (2, ROWS))
    start = random.integers(0, 300, ROWS)
    return {
        "u": u,
        "v": v,
        "u_less": np.minimum(u, v),
        "v_more": np.maximum(u, v),
        "u_name": [f"user {n}" for n in u],
        "v_item": [f"item {n}" for n in v],
        "u_role": [f"R{n % 4}" for n in u],
        "v_role": [f"R{n % 4}" for n in v],
        "v_apart": v + 5000,
        "t_unix": random.integers(10**9, 2 * 10**9, ROWS),
        "t_small": np.sort(random.integers(1, 60, ROWS)),
        "t_few": np.sort(random.integers(0, 4, ROWS)),
        "t_year": random.integers(1990, 2020, ROWS),
        "t_date": (np.datetime64("2024-01-01") + start).astype(str),
        "t_shuffled": random.integers(1, 60, ROWS),
        "start": start,
        "end": start + random.integers(1, 9, ROWS),
        "one": np.ones(ROWS, int),
        "rating": random.integers(-10, 11, ROWS),
        "amount": random.integers(100, 900, ROWS),
        "index": np.arange(ROWS),
    }


def headerless(saved, names, seed):
    frame = pl.DataFrame(columns_of(seed)).select(names.split())
    return saved(frame.write_csv(include_header=False).encode())


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("names", "roles"),
    [
        ("u v t_unix", "source,target,time"),
        ("u v rating t_unix", "source,target,_,time"),
        ("u v one t_small", "source,target,_,time"),
        ("t_small u v", "time,source,target"),
        ("u v t_small", "source,target,time"),
        ("t_few u v amount", "time,source,target"),
        ("t_small u_less v_more u_role v_role", "time,source,target"),
        ("t_few u_less v_more rating", "time,source,target"),
        ("u v amount t_year", "source,target,_,time"),
        ("u v amount t_date", "source,target,_,time"),
        ("u_name v_item t_shuffled", "source,target,time"),
        ("u v_apart t_unix", "source,target,time"),
        ("index u v t_unix", "_,source,target,time"),
    ],
)
def test_columns_are_told_from_their_values(saved, names, roles, seed):
    path = headerless(saved, names, seed)
    history = nc.read(path)
    assert f"--columns {roles}" in history.notes[0]
    assert history == nc.read(path, columns=roles)


@pytest.mark.parametrize("seed", range(2))
@pytest.mark.parametrize(
    ("names", "advice"),
    [
        ("u v t_shuffled", "--columns "),
        ("u v amount t_shuffled", "--columns "),
        ("u v start end", "--columns source,target,start,end"),
        ("u_name v_item start end", "--columns source,target,start,end"),
        ("start end u v", "--columns start,end,source,target"),
    ],
)
def test_two_good_readings_are_refused_with_the_option(saved, names, advice, seed):
    with pytest.raises(nc.InputError, match="more than one way") as refusal:
        nc.read(headerless(saved, names, seed))
    assert advice in str(refusal.value)


def test_a_column_of_event_words(read):
    history = read("1 + a b / 2 + b c / 3 - a b")
    assert (history.kind, history.track("edges").tolist()) == ("events", [1, 2, 1])
