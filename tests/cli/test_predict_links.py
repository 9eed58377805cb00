"""nechain predict --queries and --evaluate."""

import io
import json

import polars as pl
import pytest


@pytest.fixture
def data(tmp_path):
    """Each of three nodes writes to the next, an hour apart."""
    names = ["007", "bo", "=cy"]
    lines = [
        f"2024-03-{1 + hour // 24:02} {hour % 24:02}:00,{names[hour % 3]},{names[(hour + 1) % 3]}"
        for hour in range(400)
    ]
    path = tmp_path / "mail.csv"
    path.write_text("\n".join(["time,source,target", *lines]))
    return path


def asked(cli, data, text, *options):
    path = data.with_name("queries.csv")
    path.write_text(text)
    return cli("predict", data, "--queries", path, *options)


def test_queries_list_the_likeliest_targets(cli, data):
    result = asked(
        cli, data, "Date;Source\n2024-04-01;007\n2024-03-15;bo\n", "--count", 2, "--json"
    )
    rows = json.loads(result.out)["queries"]
    assert [(row["source"], row["rank"]) for row in rows] == [
        ("007", 1),
        ("007", 2),
        ("bo", 1),
        ("bo", 2),
    ]
    assert [row["target"] for row in rows[::2]] == ["bo", "=cy"]


def test_queries_with_targets_get_probabilities(cli, data):
    result = asked(cli, data, "time,source,target\n2024-03-15,007,bo\n2024-03-15,007,di\n")
    known, unknown = pl.read_csv(io.StringIO(result.out))["probability"]
    assert known > 0.9 > 0.1 > unknown > 0
    assert "such as 'di'" in result.err


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("time,size\n2024-03-15,3\n", "time and source"),
        ("time,source\n2024-03-15,bo\n2024-03-16,\n", "has no source"),
        ("time,source\n15,bo\n", "are numbers"),
    ],
)
def test_bad_queries_are_refused(cli, data, text, cause):
    assert cause in asked(cli, data, text).err


def test_evaluate(cli, data):
    rows = json.loads(cli("predict", data, "--evaluate", "--json").out)["evaluation"]
    assert [(row["method"], row["mrr"]) for row in rows] == [
        ("nechain", 1),
        ("EdgeBank", 1),
        ("recency", 1),
    ]
    assert "one of" in cli("predict", data, "--evaluate", "--departures").err
