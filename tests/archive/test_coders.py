import math

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nechain.archive.blocks.labels import Labels, pack_labels, unpack_labels
from nechain.archive.coders.numbers import pack_numbers, unpack_numbers
from nechain.archive.coders.permutation import Hints, pack_permutation, unpack_permutation
from nechain.archive.coders.rows import sort_order
from nechain.archive.coders.structs import pack_part, unpack_part
from nechain.archive.coders.text import pack_bytes, pack_texts, unpack_bytes, unpack_texts
from nechain.support.errors import ArchiveError

INT64 = st.integers(-(2**63), 2**63 - 1)


@given(st.lists(st.tuples(st.integers(0, 2**63 - 1) | st.integers(0, 3), st.integers(0, 5))))
def test_numbers_come_back(pairs):
    numbers, contexts = np.array(pairs, np.int64).reshape(-1, 2).T
    packed = pack_numbers(numbers, contexts)
    assert unpack_numbers(packed, len(numbers), contexts).tolist() == numbers.tolist()


def test_rare_flags_cost_about_their_entropy():
    flags = (np.random.default_rng(1).random(200_000) < 0.01).astype(np.int64)
    rate = flags.mean()
    entropy = -len(flags) * (rate * math.log2(rate) + (1 - rate) * math.log2(1 - rate))
    assert 8 * len(pack_numbers(flags)) < 1.05 * entropy


@given(st.lists(st.integers(1, 9).flatmap(lambda n: st.permutations(range(n))), min_size=1))
def test_permutations_come_back_with_or_without_limits(groups):
    sizes = [len(group) for group in groups]
    limits = np.repeat(np.cumsum(sizes), sizes)
    values = np.concatenate(groups) + limits - np.repeat(sizes, sizes)
    heirs = np.where(np.isin(limits, limits[-1]) | (np.diff(limits, prepend=0) == 0), -1, limits)
    for hints in (Hints(), Hints(limits, values % 16, heirs)):
        packed = pack_permutation(values, hints)
        assert unpack_permutation(packed, len(values), hints).tolist() == values.tolist()


@given(st.binary(min_size=1), st.integers(0, 70))
def test_any_bytes_decode_to_a_permutation(packed, count):
    assert sorted(unpack_permutation(packed, count)) == list(range(count))


def test_a_permutation_costs_what_its_disorder_does():
    count, random = 70_000, np.random.default_rng(2)
    shuffled = random.permutation(count)
    packed = pack_permutation(shuffled)
    assert np.array_equal(unpack_permutation(packed, count), shuffled)
    assert len(packed) < 1.02 * math.lgamma(count + 1) / math.log(256)
    assert pack_permutation(np.arange(count)) == b""
    assert len(pack_permutation(np.roll(np.arange(count), 1234))) < 20
    nearby = np.argsort(np.arange(count) + 4 * random.random(count))
    assert 8 * len(pack_permutation(nearby)) < 3 * count


@given(st.lists(st.none() | st.text()))
def test_texts_come_back(values):
    texts = pl.Series(values, dtype=pl.String)
    assert unpack_texts(pack_texts(texts), len(values)).to_list() == values


def test_decompression_stops_at_the_limit():
    with pytest.raises(ArchiveError, match="limit"):
        unpack_bytes(pack_bytes(bytes(100_000)), limit=99_999)


def stored(labels):
    def classes():
        return np.zeros(len(labels), np.uint8)

    body = pack_part(pack_labels(labels, classes))
    return body, unpack_labels(unpack_part(body, Labels), classes)


@given(
    st.lists(INT64, unique=True, min_size=1)
    | st.lists(INT64.map(str), unique=True, min_size=1)
    | st.lists(st.from_regex(r"(n|-|\+|0| )?[0-9]{0,3}", fullmatch=True), unique=True, min_size=1)
    | st.lists(st.text(), unique=True, min_size=1)
)
def test_labels_come_back_with_their_type(values):
    assert stored(pl.Series(values))[1].to_list() == values


@pytest.mark.parametrize("spell", [int, str, "host-{}".format])
def test_labels_that_count_up_are_implicit(spell):
    labels = pl.Series([spell(number) for number in range(5, 100_000)])
    body, back = stored(labels)
    assert back.equals(labels)
    assert len(body) < 20


@given(st.lists(st.tuples(st.integers(-1, 3), st.integers(0, 2**61), st.integers(-(2**40), 9))))
def test_sort_order_agrees_with_python(rows):
    keys = list(np.array(rows, np.int64).reshape(-1, 3).T)
    assert sort_order(keys).tolist() == sorted(range(len(rows)), key=rows.__getitem__)
