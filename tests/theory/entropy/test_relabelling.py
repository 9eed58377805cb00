from itertools import combinations

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from nechain.history.events import ADD_EDGE, ADD_NODE, NO_NODE, REMOVE_NODE, EventTable
from nechain.theory.entropy.relabelling import equivalent_deletions
from tests.theory.brute_force import subsets, without


def check_every_deletion(size, edges):
    graph, rows, expected = (size, edges), [], []
    for gone in range(size):
        rows += [(ADD_NODE, node, NO_NODE) for node in range(size)]
        rows += [(ADD_EDGE, *edge) for edge in edges]
        expected.append(
            (len(rows), sum(without(graph, gone) == without(graph, n) for n in range(size)))
        )
        rows += [(REMOVE_NODE, (gone + turn) % size, NO_NODE) for turn in range(size)]
    event, source, target = np.array(rows, np.int32).T.copy()
    table = EventTable(np.array([0, len(rows)]), event.astype(np.uint8), source, target)
    counts = equivalent_deletions(table, size)
    assert [(row, counts[row]) for row, _ in expected] == expected


def test_every_graph_of_five_nodes():
    for edges in subsets(combinations(range(5), 2)):
        check_every_deletion(5, edges)


@settings(max_examples=200)
@given(
    st.integers(2, 10),
    st.sets(st.integers(1, 9)),
    st.sets(st.tuples(*[st.integers(0, 9)] * 2), max_size=2),
)
def test_graphs_near_to_those_whose_links_depend_on_distance(size, distances, flipped):
    pairs = combinations(range(size), 2)
    edges = {pair for pair in pairs if (pair[1] - pair[0] in distances) != (pair in flipped)}
    check_every_deletion(size, frozenset(edges))
