import datetime as dt

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nechain import InputError
from nechain.history.times import (
    TimeGrid,
    format_duration,
    format_time,
    parse_duration,
    parse_time,
    shifted,
)

DAYS = np.array(["2024-03-01"], "M8[D]")
MICROSECONDS = DAYS.astype("M8[us]")
UNIX = np.array([1_700_000_000])

whole = st.lists(st.integers(1 - 2**63, 2**63 - 1), unique=True).map(
    lambda x: np.array(x, np.int64)
)
floats = st.lists(st.floats(allow_nan=False, allow_infinity=False)).map(lambda x: np.array(x) + 0.0)
decimals = st.lists(st.integers(-(10**6), 10**6)).map(lambda x: np.array(x) * 25 / 1000)


@given(whole | floats | decimals | whole.map(lambda times: times.view("M8[ns]")), st.booleans())
def test_stamps_rise_and_lose_nothing(times, coarsest):
    times = np.unique(times)
    grid = TimeGrid.of(times, coarsest=coarsest)
    stamps = grid.stamps(times)
    assert (stamps[1:] > stamps[:-1]).all()
    assert grid.times(stamps).tobytes() == times.tobytes()


def test_the_grid_is_as_coarse_as_the_times():
    grid = TimeGrid.of(np.array([0.25, 0.75, 2.25]))
    assert (grid.stamps(np.array([0.25, 2.25])).tolist(), grid.duration()) == ([0, 4], 0.5)
    with pytest.raises(InputError, match="finer"):
        grid.stamps(np.array([0.5]))


@pytest.mark.parametrize(
    ("value", "times", "first", "last"),
    [
        ("2.5", np.array([1]), 3, 2),
        ("1700000000123456789", UNIX, 1700000000123456789, 1700000000123456789),
        ("2024-03-01", UNIX, 1709251200, 1709337599),
        ("2024-03-01T00:00:01", UNIX * 1000, 1709251201000, 1709251201000),
        ("2024", DAYS, "2024-01-01", "2024-12-31"),
        ("2024-03-01T12:00", DAYS, "2024-03-02", "2024-03-01"),
        (dt.date(2024, 3, 1), MICROSECONDS, "2024-03-01T00:00:00", "2024-03-01T23:59:59.999999"),
        ("2024-03-01 12:00-05:30", MICROSECONDS, "2024-03-01T17:30:00", "2024-03-01T17:30:00"),
    ],
)
def test_times_are_read_in_a_historys_terms(value, times, first, last):
    assert format_time(parse_time(value, times)) == first
    assert format_time(parse_time(value, times, last=True)) == last


@pytest.mark.parametrize(
    ("value", "times"),
    [
        ("2024-03-01", np.array([5])),
        (5, DAYS),
        ("03/04/2024", DAYS),
        ("2024-13-01", DAYS),
        ("now", DAYS),
    ],
)
def test_a_time_of_another_sort_is_refused(value, times):
    with pytest.raises(InputError):
        parse_time(value, times)


@pytest.mark.parametrize(
    ("value", "times", "shown"),
    [
        ("1h30m", MICROSECONDS, "90m"),
        (dt.timedelta(days=14), DAYS, "14d"),
        ("15m", UNIX, 900),
        ("1.5s", UNIX * 1000, 1500),
        ("0.5", np.array([1.0]), 0.5),
        ("forever", DAYS, "forever"),
    ],
)
def test_durations_round_trip(value, times, shown):
    duration = parse_duration(value, times)
    assert format_duration(duration) == shown
    assert parse_duration(shown, times) == parse_duration(duration, times) == duration


@pytest.mark.parametrize(
    ("value", "times"),
    [("1h", DAYS), (3, DAYS), ("-1", UNIX), ("1M", UNIX), ("1y", UNIX), ("", UNIX)],
)
def test_bad_durations_are_refused(value, times):
    with pytest.raises(InputError):
        parse_duration(value, times)


def test_decimals_add_as_written():
    assert shifted(np.array([0.1]), 0.2)[0] == 0.3
