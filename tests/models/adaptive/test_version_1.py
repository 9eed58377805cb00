"""Stored settings mean what they meant in version 1, whatever the user's defaults are."""

import json
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

import nechain as nc
from nechain.models.adaptive import version_1
from nechain.models.adaptive.counting import Counting
from nechain.models.adaptive.version_1 import decode_adaptive, decode_counting

GOLDEN = Path(__file__).parents[2] / "archive" / "golden"


def test_every_setting_has_a_value_in_version_1():
    # A setting that the tables lack would be filled in from its struct, and show up here.
    assert msgspec.to_builtins(decode_adaptive({})) == version_1.ADAPTIVE
    assert msgspec.to_builtins(decode_counting({})) == version_1.COUNTING


def test_the_tables_agree_with_a_file_that_version_1_wrote():
    stored = decode_adaptive(json.loads((GOLDEN / "full.json").read_bytes()))
    assert stored.messages == decode_adaptive({}).messages
    assert stored.states == decode_adaptive({}).states


def test_stored_values_win_at_every_depth_and_missing_ones_ignore_the_structs():
    model = decode_adaptive({"messages": {"coding": {"choices": {"batch": 2}}}, "samples": {}})
    choices = decode_adaptive({}).messages.coding.choices
    assert model.messages.coding.choices == replace(choices, batch=2)
    # The structs' own defaults are 32 and 0.008.
    assert (choices.hidden, model.samples.doubt) == (16, 0.011)
    assert decode_counting({"listed": 2}) == Counting(listed=2, mean_weight=16)
    settled = nc.Adaptive.fast(interval=3, learn_until="2020-01-01")
    assert decode_adaptive(msgspec.json.decode(msgspec.json.encode(settled))) == settled


@pytest.mark.parametrize("stored", [{"luck": 1}, {"messages": 3}, {"states": {"fan": 99}}, []])
def test_invalid_settings_are_refused(stored):
    with pytest.raises(msgspec.ValidationError):
        decode_adaptive(stored)
