"""The sizes and rates of the model of ticks. Decoding them with msgspec checks every limit."""

from typing import Annotated, Literal, get_args

import msgspec
from msgspec.structs import replace

from nechain.engine.simd import WIDTH
from nechain.models.adaptive.parts.network import Learning

type FeatureGroup = Literal["history", "ends", "surroundings", "cohorts"]
FEATURE_GROUPS: tuple[FeatureGroup, ...] = get_args(FeatureGroup.__value__)

_Size = Annotated[int, msgspec.Meta(ge=0, le=1024)]
_Length = Annotated[int, msgspec.Meta(ge=0, le=256)]
_Share = Annotated[float, msgspec.Meta(ge=0, le=1)]


class TickSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How much the model of ticks remembers and asks. docs/adaptive.md explains each setting."""

    features: Annotated[tuple[FeatureGroup, ...], msgspec.Meta(min_length=1, max_length=4)]
    # The networks that decide changes. `doubt` is the prior variance of a weight: see `learning`.
    hidden: Annotated[int, msgspec.Meta(ge=0, le=128, multiple_of=WIDTH)] = 32
    doubt: _Share = 0.008
    drift: _Share = 0.0
    early_drift: _Share = 0.006
    hidden_gain: Annotated[float, msgspec.Meta(ge=0, le=16)] = 2.5
    negligible: _Share = 0.2
    stride: Annotated[int, msgspec.Meta(ge=1, le=64)] = 16
    settling: Annotated[int, msgspec.Meta(ge=1, le=1 << 30)] = 1000
    # The networks that predict gaps and counts.
    numbers: Learning = Learning(hidden=16, rate=0.02, final_rate=0.0005, patience=100, batch=4)
    # An item is watched for so many ticks, while its probability is at least `least_chance`.
    pair_horizon: _Size = 256
    node_horizon: _Size = 128
    least_chance: _Share = 0.0003
    # A probability below `quiet_chance` is reused for so many ticks, while its nodes are idle.
    quiet_chance: _Share = 0.003
    quiet_ticks: _Size = 8
    # Every item is watched while there are at most so many for each change of a typical tick.
    sweep_ratio: _Size = 0
    # Candidates for a partner: former ones, partners of partners, and nodes lately chosen.
    former_candidates: _Length = 16
    fan: Annotated[int, msgspec.Meta(ge=0, le=16)] = 3
    recent_candidates: _Length = 4
    sweep_candidates: _Length = 0
    # If it is none of them, up to so many other nodes are scored.
    census: _Size = 512


SAMPLES = TickSettings(
    features=("history", "ends", "surroundings"),
    doubt=0.011,
    early_drift=0.008,
    hidden_gain=2.8,
    stride=32,
)
STATES = TickSettings(
    features=FEATURE_GROUPS,
    drift=1e-6,
    negligible=0.1,
    pair_horizon=64,
    node_horizon=16,
    least_chance=0.001,
    quiet_chance=0.01,
    sweep_ratio=512,
    sweep_candidates=128,
    census=1024,
)
FAST_SAMPLES = TickSettings(
    features=("history",),
    hidden=0,
    negligible=0.5,
    numbers=Learning(hidden=0),
    pair_horizon=1,
    quiet_ticks=0,
    node_horizon=0,
    former_candidates=3,
    fan=0,
    recent_candidates=0,
    census=0,
)
FAST_STATES = replace(FAST_SAMPLES, pair_horizon=16, least_chance=0.01, sweep_ratio=512)
