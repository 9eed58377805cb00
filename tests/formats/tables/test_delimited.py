"""Comments, quotes and spaces in delimited text."""

import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

import nechain as nc
from nechain.formats.tables.delimited import _with_single_spaces
from nechain.formats.tables.quotes import _is_tidy


def test_an_option_says_what_a_comment_with_the_cells_of_a_row_is(saved):
    path = saved("# x,c,1 / a,b,2 / # y,c,3 / b,c,4")
    with pytest.raises(nc.InputError, match="--hash-lines comments or --hash-lines rows"):
        nc.read(path)
    assert nc.read(path, hash_lines="rows").times.tolist() == [1, 2, 3, 4]
    assert nc.read(path, hash_lines="comments").times.tolist() == [2, 4]


def test_a_quantity_is_not_taken_for_the_other_end(saved):
    with pytest.raises(nc.InputError, match="'amount' is the name of a quantity"):
        nc.read(saved("amount,date,target / 5,2024-01-01,ann / 7,2024-01-02,bob"))


@given(st.text('"a,\n', max_size=12), st.integers(0, 70))
def test_quotes_are_tidy_just_if_each_cell_is_plain_or_enclosed(text, padding):
    text = "a" * padding + "\n" + text
    cell = r'("([^"\n]|"")*"|[^"\n,]*)'
    is_tidy = re.fullmatch(rf"({cell}[\n,])*{cell}", text) is not None
    assert _is_tidy(text.encode(), ",") == is_tidy


@given(st.lists(st.text("a \t", max_size=6), min_size=1), st.sampled_from(["\n", "\r\n"]))
def test_spaces_are_reduced_to_one_between_cells(lines, ending):
    reduced = _with_single_spaces(ending.join(lines).encode()).decode().replace("\r", "")
    assert reduced.split("\n") == [" ".join(line.split()) for line in lines]
