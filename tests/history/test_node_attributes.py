import pickle

import polars as pl
import pytest

import nechain as nc

CONTACTS = pl.DataFrame({"time": [1, 2, 3], "source": [3, 1, 2], "target": [1, 2, 4]})
PLAIN = nc.History.from_frame(CONTACTS, kind="contacts", directed=True)
PEOPLE = pl.DataFrame({"id": [1, 2, 3, 9], "class": ["x", "y", "x", "z"], "age": [7, None, 8, 9]})


@pytest.mark.parametrize("dtype", [pl.Int64, pl.String, pl.Float64])
def test_there_is_a_row_for_each_label(dtype):
    history = PLAIN.with_node_attributes(PEOPLE.cast({"id": dtype}))
    assert history.node_attributes.columns == ["node", "class", "age"]
    assert history.node_attributes.rows() == [
        (3, "x", 8),
        (1, "x", 7),
        (2, "y", None),
        (4, None, None),
    ]
    assert history.notes == ("no attributes for 1 node, such as '4'",)
    assert PLAIN.node_attributes.rows() == [(3,), (1,), (2,), (4,)]


def test_graphs_and_shaping_keep_attributes():
    history = PLAIN.with_node_attributes(PEOPLE)
    for graph in (history.at(3), [*history][-1], history.resample(2).net().as_changes().at(3)):
        assert [graph.nodes[node] for node in (1, 2, 4)] == [
            {"class": "x", "age": 7},
            {"class": "y"},
            {},
        ]
    assert history[3:].node_attributes.rows() == [(2, "y", None), (4, None, None)]
    assert history.subset([1, 2]).node_attributes["class"].to_list() == ["x", "y"]
    assert history.rename({3: 30}).node_attributes.row(0) == (30, "x", 8)
    assert history.rename({3: 1, 2: 4}).node_attributes.rows() == [(1, "x", None), (4, "y", None)]


def test_equality_respects_attributes():
    history = PLAIN.with_node_attributes(PEOPLE)
    assert history != PLAIN == history.topology()
    assert pickle.loads(pickle.dumps(history)) == history
    in_two_parts = PLAIN.with_node_attributes(PEOPLE["id", "age"].reverse())
    assert in_two_parts.with_node_attributes(pl.concat([PEOPLE["id", "class"]] * 2)) == history
    assert history.with_node_attributes(pl.DataFrame({"id": [1], "age": [6]})) != history


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ({"id": ["001"], "class": ["x"]}, "match no node.*'001'.*'3'"),
        ({"id": [1, 1], "class": ["x", "y"]}, "'1' has two values of 'class': 'x' and 'y'"),
        ({"id": [1, None], "class": ["x", "y"]}, "names no node"),
        ({"class": ["x"], "node": [1]}, "'node' must come first"),
        ({"id": [1], "tags": [["x"]]}, "'tags' holds List"),
    ],
)
def test_bad_tables(table, cause):
    with pytest.raises(nc.InputError, match=cause):
        PLAIN.with_node_attributes(pl.DataFrame(table))
