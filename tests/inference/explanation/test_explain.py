import json
import re
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import polars as pl
import pytest
from scipy.optimize import minimize
from scipy.special import logsumexp

import nechain as nc
from benchmarks import planted_events as planted
from tests.models.relational.reference import rows_of, target_statistics


def with_classes(history, count=3, **more):
    nodes = history.labels.to_numpy()
    attributes = {"node": nodes, "class": [f"c{node % count}" for node in nodes]}
    return history.with_node_attributes(
        pl.DataFrame(attributes | {k: f(nodes) for k, f in more.items()})
    )


def row(found, effect):
    return found.table.row(by_predicate=pl.col("effect") == effect, named=True)


def ratio_in(sentence):
    return float(re.search(r"([\d.]+) times", sentence)[1])


def spells(seed, count=1500):
    rng = np.random.default_rng(seed)
    start, (source, target) = rng.uniform(0, 3000, count), rng.integers(60, size=(2, count))
    frame = {
        "start": start,
        "end": start + rng.exponential(10, count),
        "source": source,
        "target": target,
    }
    return nc.from_spells(pl.DataFrame(frame), directed=False)


def bipartite(seed):
    rng = np.random.default_rng(seed)
    return planted.contacts(range(2000), rng.integers(40, size=2000), rng.integers(40, 130, 2000))


NOISE = {
    "directed": planted.noise,
    "undirected": lambda seed: planted.noise(seed, 500, 3000, directed=False),
    "mostly new nodes": lambda seed: planted.noise(seed, 3000, 2000),
    "by the day": lambda seed: planted.noise(seed, 200).resample(86_400),
    "bipartite": bipartite,
    "with attributes": lambda seed: with_classes(
        planted.noise(seed), age=lambda nodes: nodes * 1.5
    ),
    "snapshots": planted.switching,
    "dense snapshots": lambda seed: planted.switching(seed, 14, 60, 0.3, directed=True),
    "snapshots with absences": lambda seed: planted.switching(seed, 40, 200, 0.004),
    "spells": spells,
}


@pytest.mark.parametrize("name", NOISE)
def test_noise_has_no_mechanism(name):
    # A false alarm has a probability of about 1%, so two in three runs would be beyond chance.
    found = [nc.explain(NOISE[name](seed)) for seed in range(3)]
    assert sum(bool(each.present) for each in found) <= 1
    assert all(each.groups.is_empty() for each in found if not each.present)


@pytest.mark.parametrize("directed", [True, False])
def test_contacts_within_classes_have_groups_and_no_closure(directed):
    found = nc.explain(planted.classes(0, directed=directed))
    assert found.present == ["groups"]
    pairs = {(node % 3, group) for node, group in found.groups.iter_rows()}
    assert len(pairs) == found.groups["group"].n_unique() == 3
    assert ratio_in(found.mechanisms["sentence"][0]) == pytest.approx(8, rel=0.25)


def test_groups_get_only_what_attributes_leave_over():
    found = nc.explain(with_classes(planted.classes(1), shoe=lambda nodes: nodes // 2 % 2))
    assert found.present == ["attribute:class"]
    assert found.groups.is_empty()
    same = row(found, "same class")
    assert abs(same["estimate"] - np.log(8)) < 4 * same["error"]
    # The source is uniform, and 19 of its 59 targets have a weight of 8.
    inside = 19 * 8 / (19 * 8 + 40)
    bits = np.log2(59) + inside * np.log2(inside / 19) + (1 - inside) * np.log2((1 - inside) / 40)
    share = found.mechanisms.row(0, named=True)
    assert abs(share["bits"] - bits) < share["upper"] - share["lower"]


def test_a_number_acts_through_its_difference_and_missing_is_a_level():
    rng = np.random.default_rng(0)
    sources, targets = rng.integers(60, size=(2, 12_000))
    kept = rng.random(12_000) < np.exp(-0.1 * np.abs(sources - targets))
    history = planted.contacts(np.arange(kept.sum()), sources[kept], targets[kept])
    history = with_classes(history, age=lambda nodes: nodes + 20.5)
    found = nc.explain(history, mechanisms=["attribute:age"])
    difference = row(found, "difference in age")
    assert abs(difference["estimate"] + 0.1) < 4 * difference["error"]

    known = pl.DataFrame({"node": range(60), "team": [None, "a", "b"] * 20})
    found = nc.explain(planted.classes(0).with_node_attributes(known))
    assert found.present == ["attribute:team"]
    assert "target team = (missing)" in found.table["effect"]


def test_answered_messages_have_reciprocity():
    found = nc.explain(planted.answered(0))
    assert found.present[0] == "reciprocity"
    assert "reply" in found.mechanisms["sentence"][0]
    assert found.bits == pytest.approx(found.mechanisms["bits"].sum())


def test_closing_triangles_is_closure_and_not_groups():
    found = nc.explain(planted.closing(0))
    assert found.present[0] == "closure"
    assert "groups" not in found.present


def test_ties_that_harden_with_age_have_persistence():
    found = nc.explain(planted.switching(0, off=lambda age: 0.5 / np.maximum(age, 1)))
    assert found.present[0] == "persistence"
    assert ratio_in(found.mechanisms["sentence"][0]) != 1


@pytest.mark.parametrize(("peak", "growth"), [(0, 0), (0, 3), (1, 0)])
def test_a_rhythm_is_found_and_a_trend_is_not_one(peak, growth):
    rng = np.random.default_rng(0)
    share = rng.random(12_000)
    times = (1_600_041_600 + share * 35 * 86_400).astype(int)
    rate = np.exp(
        peak * (np.cos(2 * np.pi * (times / 86_400 - 14.5 / 24)) - 1) + growth * (share - 1)
    )
    times = times[rng.random(len(times)) < rate]
    history = planted.contacts(times, *rng.integers(30, size=(2, len(times))))
    found = nc.explain(history, mechanisms=["rhythm"])
    assert found.present == ["rhythm"] * peak
    if peak:
        assert re.search("daily rate peaks at 1[2-6]:00", found.mechanisms["sentence"][0])
        contrast = row(found, "14:00")["estimate"] - row(found, "02:00")["estimate"]
        assert abs(contrast - 2) < 4 * row(found, "02:00")["error"]


def test_estimates_maximise_a_likelihood_that_is_written_out():
    history = planted.closing(3, nodes=14, events=150)
    history = planted.contacts(*np.array(rows_of(history)).T)
    found = nc.explain(history, mechanisms=["closure"])
    names, rows, tables = found.table["effect"].to_list(), rows_of(history), []
    for count, (now, source, target) in enumerate(rows):
        known = {node for row in rows[:count] for node in row[1:]} - {source}
        if target in known:
            statistics = (
                target_statistics(rows[:count], source, node, now, found.model.time_scales)
                for node in (target, *known - {target})
            )
            tables.append(np.array([[each[name] for name in names] for each in statistics]))

    def cost(estimates):
        nats = sum(logsumexp(table @ estimates) - table[0] @ estimates for table in tables)
        return nats + estimates @ estimates / (2 * 4.0**2)

    assert len(names) == 4
    best = minimize(cost, np.zeros(4)).x
    assert found.table["estimate"].to_numpy() == pytest.approx(best, abs=0.01)


def test_intervals_cover_the_truth_and_widen_under_bursts():
    def same_class(history):
        return row(nc.explain(with_classes(history), mechanisms=["attribute:class"]), "same class")

    fits = [same_class(planted.classes(seed, events=600, ratio=3)) for seed in range(40)]
    covered = np.mean([fit["lower"] < np.log(3) < fit["upper"] for fit in fits])
    assert covered > 0.95 - 4 * np.sqrt(0.95 * 0.05 / 40)
    # Nine copies of each contact are no more evidence than one.
    _, sources, targets = planted.classes(0, events=600, ratio=3).to_frame().drop("event")
    bursts = planted.contacts(range(9 * len(sources)), np.repeat(sources, 9), np.repeat(targets, 9))
    assert same_class(bursts)["error"] == pytest.approx(fits[0]["error"], rel=0.35)


def same_class(pairs):
    return pairs["source"] % 3 == pairs["target"] % 3


def test_a_statistic_of_one_s_own_is_a_mechanism():
    found = nc.explain(planted.classes(0), statistics={"kinship": same_class})
    assert found.present == ["kinship"]
    assert abs(row(found, "kinship")["estimate"] - np.log(8)) < 4 * row(found, "kinship")["error"]
    assert found.score(planted.classes(1), statistics={"kinship": same_class}).lower > 0.4
    with pytest.raises(nc.ModelError, match="kinship"):
        found.score(planted.classes(1))


def test_a_saved_model_loads_whole_and_scores_other_histories(tmp_path):
    found = nc.explain(planted.classes(0))
    found.save(tmp_path / "model.json")
    loaded = nc.load_explanation(tmp_path / "model.json")
    assert loaded == found
    assert loaded.groups.equals(found.groups)
    assert loaded.score(planted.classes(1)).lower > 0 > loaded.score(planted.noise(1)).upper
    with pytest.raises(nc.ModelError, match="undirected"):
        loaded.score(planted.noise(1, directed=False))


@pytest.mark.parametrize(
    ("content", "error"),
    [
        (b"time,source,target", nc.ModelError),
        (b'{"format": "nechain explanation", "version": 1}', nc.ModelError),
        (b'{"format": "nechain explanation", "version": 99}', nc.NewerVersionError),
    ],
)
def test_other_files_are_refused(tmp_path, content, error):
    (tmp_path / "model.json").write_bytes(content)
    with pytest.raises(error):
        nc.load_explanation(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"mechanisms": ["closeure"]}, "no mechanism 'closeure'"),
        ({"mechanisms": ["persistence"]}, "no mechanism"),
        ({"statistics": {"closure": same_class}}, "taken"),
        ({"statistics": {"mine": lambda pairs: [1.0]}}, "one finite number"),
        ({"risk_set_size": 2}, "at least"),
    ],
)
def test_bad_options_are_named(options, words):
    with pytest.raises(nc.InputError, match=words):
        nc.explain(planted.noise(0, events=100), **options)


def test_tiny_and_degenerate_histories_get_an_answer_or_a_reason():
    with pytest.raises(nc.InputError, match="at least 30"):
        nc.explain(planted.noise(0, events=5))
    ones, count = np.ones(80, int), np.arange(80)
    for sources, targets in ((ones, 2 * ones), (ones, count + 2), (2 * count, 2 * count + 1)):
        assert nc.explain(planted.contacts(count**2, sources, targets)).present == []


def test_neither_the_unit_of_time_nor_the_order_of_simultaneous_rows_matters():
    frame = planted.answered(0).to_frame().select(pl.col("time") // 1000, "source", "target")
    other = frame.reverse().with_columns(pl.col("time") * 16 + 5)
    first, second = (
        nc.explain(planted.contacts(*each), mechanisms=["reciprocity", "closure"]).table
        for each in (frame, other)
    )
    assert first["estimate"].to_numpy() == pytest.approx(second["estimate"].to_numpy(), abs=1e-3)


def test_any_executor_gives_the_same_result():
    history = planted.classes(0, events=600)
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        assert nc.explain(history, executor=pool) == nc.explain(history)


def test_the_command_prints_and_saves(cli, tmp_path):
    nc.write(planted.classes(0), tmp_path / "contacts.csv")
    shown = cli("explain", tmp_path / "contacts.csv", "--coefficients", "--groups")
    assert all(words in shown.out for words in ("3 groups", "same group", "group 3:", "Not found"))
    done = cli("explain", tmp_path / "contacts.csv", "--json", "-o", tmp_path / "model.json")
    saved = nc.load_explanation(tmp_path / "model.json")
    assert json.loads(done.out)["mechanisms"] == saved.mechanisms.to_dicts()
    assert cli("explain", tmp_path / "contacts.csv", "-o", tmp_path / "model.json").status == 1


def test_the_classes_of_a_real_school_are_found(data):
    history = nc.read(data / "HighSchool2013_proximity_net.csv.gz").topology()
    history = history.between(None, history.start + 2 * 86_400)
    people = pl.read_csv(data / "HighSchool2013_metadata.txt", separator="\t", has_header=False)
    found = nc.explain(history, mechanisms=["groups", "repetition"])
    joined = found.groups.join(people.select(node=pl.nth(0).cast(str), form=pl.nth(1)), on="node")
    assert planted.normalised_mutual_information(joined["group"], joined["form"]) > 0.9
