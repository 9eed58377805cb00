"""Databases write 9999-12-31 for "never", and 1601-01-01 or 0001-01-01 for "unknown"."""

import io

import matplotlib.dates
import numpy as np
import polars as pl
import pytest

import nechain as nc

USUAL = [f"2020-01-{day:02}" for day in range(1, 25)]
DATES = {
    "both ends": ["0001-01-01", "1601-01-01", *USUAL, "9999-12-31T23:59:59"],
    "last days": [f"9999-12-{day:02}" for day in range(8, 32)],
    "first seconds": [f"0001-01-01T00:00:{second:02}" for second in range(12)],
    "every century": [f"{year:04}-01-01" for year in range(1601, 9999, 100)],
    "one moment": ["9999-12-31"],
}


def contacts_at(dates, unit="us"):
    ends = np.random.default_rng(0).integers(0, 5, (2, len(dates)))
    frame = pl.DataFrame(
        {"time": np.array(dates, f"M8[{unit}]"), "source": ends[0], "target": ends[1]}
    )
    return nc.History.from_frame(frame, kind="contacts", directed=True)


@pytest.mark.parametrize("case", ["both ends", "last days", "every century"])
def test_the_page_is_whole(case):
    found = nc.analyze(contacts_at(DATES[case]))
    page = found.to_html()
    assert "nechain failed" not in page + str(found) + found._repr_html_()
    assert DATES[case][-1][:10] in page
    assert "Forecast of edges" in page


@pytest.mark.parametrize("case", DATES)
def test_each_tick_is_labelled_with_its_date(case):
    ax = nc.plot_track(contacts_at(DATES[case]))
    ax.figure.savefig(io.BytesIO(), format="svg")
    labels = [np.datetime64(text.get_text().replace("\n", "T")) for text in ax.get_xticklabels()]
    assert labels
    assert matplotlib.dates.date2num(labels) == pytest.approx(ax.get_xticks(), abs=1e-8)


def test_a_forecast_may_pass_the_year_9999():
    made = nc.forecast(contacts_at(DATES["last days"]), steps=3, runs=19, seed=1)
    assert made.times[-1] > np.datetime64("9999-12-31")
    assert "after 3 steps" in repr(made)
    assert "<table" in made._repr_html_()


def test_a_forecast_past_the_last_nanosecond_is_refused():
    history = contacts_at([f"2262-04-{day:02}" for day in range(1, 12)], "ns")
    with pytest.raises(nc.TooLargeError, match="latest time"):
        nc.forecast(history, steps=5, runs=19, seed=1)
