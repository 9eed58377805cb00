import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from nechain.history.events import stable_order
from nechain.history.spans import Spans, merged


@given(st.lists(st.integers(-3, 3) | st.integers(-(2**63), 2**63 - 1)))
def test_the_packed_sort_is_stable_for_keys_of_any_width(keys):
    keys = np.array(keys * 2, np.int64)
    np.testing.assert_array_equal(stable_order(keys), np.argsort(keys, kind="stable"))


def test_spans_merge_when_codes_and_steps_do_not_fit_one_word():
    large = 2**30
    source, target = np.array([[large, 1, large], [5, large, 5]], np.int32)
    union = merged(Spans(source, target, np.array([7, 0, 2]), np.array([large, 3, 7])))
    assert np.transpose(union[:4]).tolist() == [[1, large, 0, 3], [large, 5, 2, large]]
