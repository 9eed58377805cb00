"""Histories that are sent frame by frame."""

import io

import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import nechain as nc
from tests.archive.samples import frames, graphs, in_parts, random_frame, tags_of

EARLY = random_frame(2, 30).with_columns(weight=1)
LATE = EARLY.with_columns(pl.col("time") + 100)


@settings(max_examples=25)
@given(st.sampled_from(["contacts", "events"]), st.booleans(), st.integers(1, 12), st.data())
def test_each_frame_decodes_on_arrival(kind, directed, count, data):
    frame = data.draw(frames(kind))
    expected = nc.read(frame, kind=kind, directed=directed)
    encoder = nc.Encoder(kind=kind, directed=directed, model=nc.Adaptive.fast())
    decoder, sent, received = nc.Decoder(), [], []
    for part in in_parts(frame, count):
        sent.append(encoder.encode(part))
        received.append(decoder.decode(sent[-1]))
        assert received[-1]["time"].unique().sort().equals(part["time"].unique().sort())
    sent.append(encoder.close())
    assert decoder.decode(sent[-1]).is_empty()
    assert decoder.finished
    arrived = nc.read(pl.concat(received), kind=kind, directed=directed, strict=True)
    assert arrived == expected == nc.decompress(b"".join(sent))
    assert graphs(arrived) == graphs(expected)


def test_the_model_goes_on_from_frame_to_frame():
    pairs, encoder = random_frame(5, 40, nodes=500, steps=1), nc.Encoder()
    sent = [encoder.encode(pairs.with_columns(time=60 * minute)) for minute in range(60)]
    assert len(sent[-1]) < len(sent[0]) / 4
    archive = b"".join([*sent, encoder.close()])
    assert tags_of(archive) == "HBB" + "F" * 58
    assert len(list(nc.Decoder().read(io.BytesIO(archive)))) == 60


def test_a_damaged_or_missing_frame_is_noticed_and_can_be_sent_again():
    encoder, decoder = nc.Encoder(), nc.Decoder()
    first, second, third = map(encoder.encode, in_parts(random_frame(6, 30), 3))
    decoder.decode(first)
    for wrong in (third, first, second[:-1], second[:5] + bytes([second[5] ^ 1]) + second[6:]):
        with pytest.raises(nc.ArchiveError):
            decoder.decode(wrong)
    assert len(decoder.decode(second + third)) == 30 - len(in_parts(random_frame(6, 30), 3)[0])


def test_an_encoder_refuses_what_goes_back_in_time_and_goes_on():
    encoder = nc.Encoder()
    sent = encoder.encode(EARLY)
    with pytest.raises(nc.InputError, match="in order"):
        encoder.encode(EARLY)
    sent += encoder.encode(LATE) + encoder.close()
    assert nc.decompress(sent) == nc.read(pl.concat([EARLY, LATE]), topology_only=True)
    with pytest.raises(nc.InputError, match="closed"):
        encoder.encode(LATE)
    assert nc.decompress(nc.Encoder().close()).events == 0
