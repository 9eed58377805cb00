"""The sizes and rates of the model of ticks. Decoding them with msgspec checks every limit."""

from typing import Annotated, Literal, TypeAlias, get_args

import msgspec

from nechain.models.adaptive.network import Learning

FeatureGroup: TypeAlias = Literal["history", "first_end", "second_end", "surroundings"]
FEATURE_GROUPS: tuple[FeatureGroup, ...] = get_args(FeatureGroup)

_Ticks = Annotated[int, msgspec.Meta(ge=0, le=1024)]
_Length = Annotated[int, msgspec.Meta(ge=0, le=256)]
_Chance = Annotated[float, msgspec.Meta(ge=0, le=1)]


class TickSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True, kw_only=True):
    """How much the model of ticks remembers and asks. docs/adaptive.md explains each setting."""

    features: Annotated[tuple[FeatureGroup, ...], msgspec.Meta(max_length=4)] = FEATURE_GROUPS
    flags: Learning = Learning(hidden=16, rate=0.02, final_rate=0.0005, patience=100, batch=4)
    partners: Learning = Learning(hidden=16, rate=0.02, final_rate=0.0005, patience=100, batch=4)
    numbers: Learning = Learning(hidden=16, rate=0.02, final_rate=0.0005, patience=100, batch=4)
    # An item gets a flag of its own for so many ticks, while its chance is at least `least_chance`.
    pair_horizon: _Ticks = 32
    node_horizon: _Ticks = 16
    least_chance: _Chance = 0.001
    # Every item gets a flag while there are at most so many for each change of a typical tick.
    sweep_ratio: _Ticks = 512
    # Candidates for a partner: former ones, partners of partners, and nodes lately chosen.
    former_candidates: _Length = 24
    fan: Annotated[int, msgspec.Meta(ge=0, le=16)] = 3
    recent_candidates: _Length = 8
    sweep_candidates: _Length = 128


FAST = TickSettings(
    features=("history",),
    flags=Learning(hidden=0, batch=16, negligible=0.5),
    partners=Learning(hidden=0, batch=16, negligible=0.5),
    numbers=Learning(hidden=0),
    pair_horizon=1,
    node_horizon=0,
    former_candidates=3,
    fan=0,
    recent_candidates=0,
    sweep_candidates=0,
)
