"""Times that are split over two columns."""

import datetime as dt

import polars as pl
import pytest

import nechain as nc


@pytest.mark.parametrize(
    ("split", "options"),
    [
        ("day,time,u,v / 1,23:00,a,b / 2,01:00,b,c", {}),
        ("day,time,u,v / 1,2300,a,b / 2,0100,b,c", {}),
        ("day,hour,u,v / 1,23,a,b / 2,1,b,c", {}),
        ("day,time,u,v / 1,2300,a,b / 2,100,b,c", {"columns": "time=day,clock=time"}),
    ],
)
def test_a_count_of_days_is_joined_to_a_time_of_day(saved, split, options):
    assert nc.read(saved(split), **options).times.tolist() == [47 * 3600, 49 * 3600]


def test_numbers_beside_a_count_of_days_may_be_seconds(saved):
    with pytest.raises(nc.InputError, match="give --columns time=day,clock=time to join them"):
        nc.read(saved("day,time,u,v / 1,2300,a,b / 2,100,b,c"))


@pytest.mark.parametrize(
    "split",
    [
        "u,v,start_date,start_time,end_date,end_time"
        " / a,b,2024-01-31,09:00,2024-01-31,10:30 / b,c,2024-02-01,09:00,,",
        "u,v,StartDate,StartTime,EndDate,EndTime"
        " / a,b,20240131,0900,20240131,1030 / b,c,20240201,0900,NA,NA",
        "u,v,date,start,end / a,b,31/01/2024,9:00,10:30 / b,c,01/02/2024,9:00,",
    ],
)
def test_spells_with_dates_and_times_of_day(saved, split):
    whole = "u,v,start,end / a,b,2024-01-31 09:00,2024-01-31 10:30 / b,c,2024-02-01 09:00,"
    assert nc.read(saved(split)) == nc.read(saved(whole, "whole.csv"))


def test_durations_of_whole_days_are_no_times_of_day():
    waits = [dt.timedelta(days) for days in (0, 0, 3)]
    frame = pl.DataFrame({"u": [1, 2, 3], "v": [2, 3, 1], "year": [1, 2, 3], "wait": waits})
    assert nc.read(frame).times.tolist() == [1, 2, 3]
