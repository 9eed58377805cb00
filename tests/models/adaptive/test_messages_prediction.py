import numpy as np
import pytest

from nechain.history.events import CONTACT, NO_NODE, EventTable
from nechain.models.adaptive.messages.prediction import Predictor
from nechain.models.adaptive.messages.settings import Effort, MessageSettings
from nechain.models.process import Steps
from nechain.support.errors import InputError

# Lists so short that most nodes are in the pool.
SETTINGS = MessageSettings(predicting=Effort(3, 2, 3, regulars=4))
NODES = 30


def random_rows(seed, count=1500, nodes=NODES):
    """Rows of (stamp, source, target), with ties, loops and repeats."""
    random = np.random.default_rng(seed)
    stamps = np.cumsum(random.choice([0, 0, 1, 50, 4000], count))
    return np.column_stack([stamps, (nodes * random.random((count, 2)) ** 2).astype(int)])


def as_steps(rows):
    stamps, starts = np.unique(rows[:, 0], return_index=True)
    events, ends = np.full(len(rows), CONTACT, np.uint8), rows[:, 1:].T.astype(np.int32)
    return Steps(stamps, EventTable(np.append(starts, len(rows)), events, *ends))


def scores(rows, queries, given_source, predictor=None, **options):
    predictor = predictor or Predictor(SETTINGS, **{"directed": True, "day": 86_400} | options)
    ends = queries[:, 1:].T.astype(np.int32)
    return predictor.score_pairs(as_steps(rows), queries[:, 0], *ends, given_source)


def all_pairs(stamp, nodes):
    return np.array([(stamp, source, target) for source in nodes for target in nodes])


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("given_source", [True, False])
def test_nothing_at_or_after_a_querys_time_changes_its_score(directed, given_source):
    rows = random_rows(1, nodes=400)
    for stamp in rows[[0, 3, 700, 1499], 0]:
        queries = np.vstack([rows[rows[:, 0] <= stamp][-40:], all_pairs(stamp, [0, 5, 390, 999])])
        past, other_future = rows[rows[:, 0] < stamp], random_rows(2, nodes=1000)
        other_future[:, 0] += stamp - other_future[0, 0]
        expected = scores(rows, queries, given_source, directed=directed)
        for changed in (past, np.vstack([past, other_future])):
            assert (scores(changed, queries, given_source, directed=directed) == expected).all()


def test_the_step_just_before_does_change_it():
    rows = random_rows(1)
    query = rows[-1:] + np.array([1, 0, 0])
    assert scores(rows, query, False) != scores(rows[:-1], query, False)


def test_other_queries_and_cuts_change_no_score():
    rows = random_rows(3)
    queries = rows[np.random.default_rng(3).permutation(len(rows))] + np.array([1, 0, 0])
    together = scores(rows, queries, False)
    assert (scores(rows, queries[::7], False) == together[::7]).all()
    cut, predictor = rows[800, 0], Predictor(SETTINGS, directed=True, day=86_400)
    predictor.feed(as_steps(rows[rows[:, 0] < cut]))
    is_late = queries[:, 0] >= cut
    late = scores(rows[rows[:, 0] >= cut], queries[is_late], False, predictor)
    assert (late == together[is_late]).all()
    with pytest.raises(InputError, match="after the events already seen"):
        scores(rows[:0], rows[-1:], False, predictor)


@pytest.mark.parametrize("directed", [True, False])
def test_probabilities_sum_to_one(directed):
    rows = random_rows(4)
    queries = all_pairs(rows[-1, 0] + 9, [*range(NODES), NO_NODE])
    # No node is rare, so one unseen label takes the whole chance of a new node.
    given = 2 ** scores(rows, queries, True, directed=directed).reshape(NODES + 1, -1)
    assert given.sum(axis=1)[:NODES] == pytest.approx(1, abs=1e-5)
    joint = 2 ** scores(rows, queries, False, directed=directed).reshape(NODES + 1, -1)
    if not directed:
        assert joint == pytest.approx(joint.T)
        joint = np.triu(joint)
        joint[-1, -1] /= 2
    assert joint.sum() == pytest.approx(1, abs=1e-5)


def test_unseen_nodes_share_the_rest_by_chaos_estimate():
    rows = random_rows(8, count=600, nodes=400)
    counts = np.bincount(np.unique(rows, axis=0)[:, 1:].ravel())
    once, twice = (counts == 1).sum(), (counts == 2).sum()
    queries = [(rows[-1, 0] + 1, 0, target) for target in [*np.flatnonzero(counts), NO_NODE]]
    *known, unseen = 2 ** scores(rows, np.array(queries), True)
    estimate = 1 + once * (once - 1) / (2 * twice + 2)
    assert 1 < estimate < len(known)
    assert (1 - sum(known)) / unseen == pytest.approx(estimate, rel=1e-3)


def test_nothing_is_likely_before_anything_is_seen():
    for source in (None, 3):
        assert len(Predictor(SETTINGS, directed=True).likely(source, 5, 0).targets) == 0


def test_learning_stops_but_counting_goes_on():
    rows = random_rows(5)
    until = rows[700, 0]
    frozen, live = (scores(rows, rows, True, learn_until=limit) for limit in (until, None))
    first_unlearnt = rows[rows[:, 0] > until][0, 0]
    is_early = rows[:, 0] <= first_unlearnt
    assert (frozen[is_early] == live[is_early]).all()
    assert (frozen[~is_early] != live[~is_early]).mean() > 0.9
    later = np.array([[rows[-1, 0] + step, 29, 28] for step in range(1, 30)])
    first, *_, last = scores(np.vstack([rows, later]), later, True, learn_until=until)
    assert last > first + 1


@pytest.mark.parametrize("directed", [True, False])
@pytest.mark.parametrize("source", [None, 3])
def test_the_likeliest_are_those_of_a_full_search(directed, source):
    rows, predictor = random_rows(6), Predictor(SETTINGS, directed=directed)
    predictor.feed(as_steps(rows))
    queries = all_pairs(rows[-1, 0] + 60, range(NODES))
    if source is not None:
        queries = queries[queries[:, 1] == source]
    elif not directed:
        queries = queries[queries[:, 1] <= queries[:, 2]]
    chances = 2 ** scores(rows[:0], queries, source is not None, predictor)
    likely = predictor.likely(source, 12, queries[0, 0])
    assert likely.probabilities == pytest.approx(np.sort(chances)[::-1][:12])
    found = np.column_stack([queries[:12, 0], likely.sources, likely.targets])
    assert 2 ** scores(rows[:0], found, source is not None, predictor) == pytest.approx(
        likely.probabilities
    )


def test_a_habit_of_replying_is_learnt():
    random = np.random.default_rng(7)
    pairs = random.integers(500, size=(3000, 2))
    rows = np.column_stack([np.arange(6000), np.hstack([pairs, pairs[:, ::-1]]).reshape(-1, 2)])
    assert np.median(scores(rows, rows[-999::2], False)) > -0.5
