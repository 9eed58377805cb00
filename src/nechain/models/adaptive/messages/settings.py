"""The whole configuration of the model of messages. Stored files carry it."""

from typing import Annotated

import msgspec

from nechain.models.adaptive.messages.traces import LANES, TRACE_FEATURES
from nechain.models.adaptive.network import Learning
from nechain.support.errors import ModelError

MOST_LISTED = 256
_Listed = Annotated[int, msgspec.Meta(ge=1, le=MOST_LISTED)]
_Few = Annotated[int, msgspec.Meta(ge=0, le=64)]
_Features = Annotated[
    tuple[str, ...], msgspec.Meta(min_length=TRACE_FEATURES, max_length=TRACE_FEATURES)
]


class Reach(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How many nodes a network scores one by one.

    For a source, the `sources` most recently active. For a target, the source's latest `partners`
    and the `targets` most recently active.
    """

    sources: _Listed = 28
    targets: _Listed = 8
    partners: _Listed = 24


class MessageSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """Features, sizes and rates. `docs/adaptive-messages.md` says what each does."""

    node_features: _Features = (
        "age",
        "pending",
        "minutes",
        "recent",
        "replies",
        "sessions",
        "openings",
        "partners",
    )
    pair_features: _Features = (
        "age",
        "unanswered",
        "count",
        "recent",
        "lately",
        "replies",
        "mean_age",
        "minutes",
    )
    reach: Reach = Reach()
    prediction_reach: Reach = Reach(128, 96, 96)
    context: Annotated[int, msgspec.Meta(ge=0, le=3)] = 2
    baskets: _Few = 12
    patience: _Few = 24
    decoys: Annotated[int, msgspec.Meta(ge=0, le=8)] = 2
    renewals: Annotated[int, msgspec.Meta(ge=0, le=8)] = 4
    numbers: Learning = Learning(hidden=16, rate=0.005)
    choices: Learning = Learning(hidden=16, rate=0.008, negligible=0.1)
    members: Learning = Learning(batch=16)
    pool: Learning = Learning(hidden=16, rate=0.005)

    def __post_init__(self) -> None:
        for name in (*self.node_features, *self.pair_features):
            if name not in LANES:
                raise ModelError(f"unknown feature {name!r}; choose from {', '.join(LANES)}")


def checked(settings: MessageSettings) -> MessageSettings:
    """The settings, if every size and rate is within its limits."""
    try:
        return msgspec.convert(msgspec.to_builtins(settings), MessageSettings)
    except msgspec.ValidationError as error:
        raise ModelError(f"the settings for messages are invalid: {error}") from None


_LINEAR = Learning(hidden=0, batch=8, negligible=0.25)
FAST = MessageSettings(
    reach=Reach(4, 1, 6),
    context=0,
    baskets=3,
    patience=4,
    decoys=0,
    renewals=0,
    numbers=_LINEAR,
    choices=_LINEAR,
    members=_LINEAR,
    pool=_LINEAR,
)
