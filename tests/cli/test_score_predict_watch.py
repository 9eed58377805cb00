import io
import json

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

import nechain as nc
from nechain import laws
from nechain.archive import streaming
from nechain.cli import score
from tests.inference.anomalies import streams


def table(outcome):
    assert outcome.status == 0, outcome.err
    return pl.read_csv(io.StringIO(outcome.out))


@pytest.fixture
def removal(tmp_path):
    path = tmp_path / "events.csv"
    nc.write(streams.events(streams.with_mass_removal(seed=3)[0]), path)
    return path


def test_score_tables(cli, removal, tmp_path):
    streams.CHAIN.save(tmp_path / "chain.toml")
    plain = tmp_path / "plain.csv"
    nc.write(history := streams.CHAIN.simulate(200, seed=1), plain)
    result = json.loads(cli("score", plain, "--model", tmp_path / "chain.toml", "--json").out)
    assert result["bits"] == pytest.approx(streams.CHAIN.score(history).total)
    assert len(result["rows"]) == result["events"] == history.events
    assert table(cli("score", removal, "--by", "stretch"))["start"][0] == 600
    assert "--window" in cli("score", removal, "--by", "window").err


@pytest.fixture
def same_when_streamed(cli, monkeypatch):
    def check(*arguments, is_finite=True):
        whole = cli("score", *arguments)
        monkeypatch.setattr(streaming, "LARGE_FILE_BYTES", 1)
        monkeypatch.setattr(streaming, "BATCH_BYTES", 3000)
        monkeypatch.setattr(score, "OPENING_ROWS", 100)
        streamed = cli("score", *arguments)
        assert "as it is read" in streamed.err
        assert streamed.err.splitlines()[-1] == whole.err.splitlines()[-1]
        assert_frame_equal(table(streamed), table(whole), check_row_order=False)
        # Infinite costs would agree whatever the graph was.
        assert table(whole)["bits"].is_finite().mean() >= (1 if is_finite else 0.8)

    return check


@pytest.mark.parametrize("by", [("--by", "event"), ("--by", "node"), ("--window", 70)])
def test_a_streamed_table_scores_like_a_whole_one(same_when_streamed, removal, by):
    same_when_streamed(removal, *by)


SCHEDULE = nc.Schedule.of_size(40, 0.3, 0.25, add_edge=0.2, remove_edge=0.1)
AGEING = nc.Chain(SCHEDULE, laws.Attach(laws.Poisson(2), laws.Ageing(50.0)))


@pytest.mark.parametrize(
    ("chain", "by"),
    [
        (streams.CHAIN, "event"),
        (AGEING, "step"),
        (nc.Chain.of(AGEING, returning=0.3), "node"),
        (nc.Chain.of(AGEING, directed=True, incoming=laws.Independent(0.1)), "step"),
        (nc.PhasedChain([AGEING, nc.Chain(SCHEDULE, laws.Independent(0.2))], [500]), "step"),
    ],
    ids=["plain", "ageing", "returning", "directed", "phased"],
)
def test_a_chain_scores_a_streamed_table_like_a_whole_one(same_when_streamed, tmp_path, chain, by):
    chain.save(model := tmp_path / "chain.toml")
    nc.write(chain.simulate(1000, seed=1, start=5), path := tmp_path / "events.csv")
    same_when_streamed(path, "--model", model, "--by", by)


@pytest.mark.parametrize("is_sampled", [False, True])
def test_a_chain_scores_streamed_contacts_like_whole_ones(same_when_streamed, tmp_path, is_sampled):
    random, rows = np.random.default_rng(1), [(0, node, node + 1) for node in range(0, 30, 2)]
    for first in range(6, 3000, 6):
        pair = random.choice(30, 2, replace=False)
        rows += [(first + later, *pair) for later in range(4 if is_sampled else 1)]
    path, model = tmp_path / "contacts.csv", tmp_path / "chain.toml"
    pl.DataFrame(rows, ["time", "source", "target"], orient="row").write_csv(path)
    schedule = nc.Schedule.of_size(99, 0.1, 0.1, add_edge=0.3, remove_edge=0.3)
    rich = laws.NewEdge(target=laws.Preferential())
    nc.Chain(schedule, laws.Independent(0.1), new_edge=rich).save(model)
    same_when_streamed(path, "--model", model, "--by", "step", "--undirected")


def test_a_chain_orders_a_steps_changes_alike_in_a_stream(same_when_streamed, tmp_path):
    growing = nc.Chain.of(AGEING, schedule=nc.Schedule.constant(0.4, 0.2, add_edge=0.2))
    growing.save(model := tmp_path / "chain.toml")
    rows = growing.simulate(1500, seed=1, start=20).to_frame().with_columns(pl.col("time") // 5)
    rows.write_csv(path := tmp_path / "events.csv")
    same_when_streamed(path, "--model", model, "--by", "step", "--undirected")


def mixed_rows(seed, steps, first_contact, is_sampled):
    """Events and contacts among a few nodes, so that they often meet on one pair."""
    random, rows = np.random.default_rng(seed), [(0, "add_edge", 0, 1)]
    for step in range(1, steps):
        for _ in range(random.integers(1, 3)):
            source, target = map(int, random.choice(9, 2, replace=False))
            event = random.choice(
                ["contact", "add_edge", "remove_edge", "remove_node"], p=[0.4, 0.2, 0.3, 0.1]
            )
            if event != "contact":
                rows.append((2 * step, event, source, None if event == "remove_node" else target))
            elif step >= first_contact:
                later = range(3 if is_sampled else 1)
                rows += [(2 * (step + more), event, source, target) for more in later]
    frame = pl.DataFrame(rows, ["time", "event", "source", "target"], orient="row")
    return frame.sort("time", maintain_order=True)


@pytest.mark.parametrize(
    ("first_contact", "is_sampled", "lifetime", "multigraph", "returning"),
    [
        (0, False, None, False, 0),
        (0, True, None, False, 0),
        (0, True, None, False, 0.3),
        (0, False, 7, True, 0),
        (700, False, None, False, 0),
        (700, False, 15, False, 0.3),
    ],
)
def test_a_chain_scores_streamed_events_and_contacts_like_whole_ones(
    same_when_streamed, tmp_path, first_contact, is_sampled, lifetime, multigraph, returning
):
    rows = mixed_rows(1, 1200, first_contact, is_sampled)
    if lifetime:
        rows = rows.with_columns(contact_lifetime=lifetime)
    rows.write_csv(path := tmp_path / "mixed.csv")
    schedule = nc.Schedule.constant(0.1, 0.1, add_edge=0.3, remove_edge=0.3)
    nc.Chain(schedule, laws.Independent(0.2), multigraph=multigraph, returning=returning).save(
        model := tmp_path / "chain.toml"
    )
    options = ["--undirected", *["--multigraph"] * multigraph]
    same_when_streamed(path, "--model", model, "--by", "step", *options, is_finite=False)


def test_predict(cli, tmp_path):
    path = tmp_path / "messages.csv"
    streams.messages(1, 1500).write_csv(path)
    assert table(cli("predict", path, "--count", 3))["source"][0] == 0
    assert table(cli("predict", path, "--node", 0))["target"][0] in (1, 2, 3)
    result = json.loads(cli("predict", path, "edges", "-n", 4, "--runs", 19, "--json").out)
    assert [row["step"] for row in result["forecast"]] == [0, 1, 2, 3, 4]
    assert "--steps" in cli("predict", path, "edges").err
