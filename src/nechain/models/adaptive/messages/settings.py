"""The settings of the model of messages. Stored files carry them all."""

from typing import Annotated

import msgspec

from nechain.models.adaptive.messages.traces import FEATURES, TRACE_FEATURES
from nechain.models.adaptive.parts.network import Learning
from nechain.support.errors import ModelError

MOST_LISTED = 256
_Listed = Annotated[int, msgspec.Meta(ge=1, le=MOST_LISTED)]
_Few = Annotated[int, msgspec.Meta(ge=0, le=8)]
_Features = Annotated[
    tuple[str, ...], msgspec.Meta(min_length=TRACE_FEATURES, max_length=TRACE_FEATURES)
]


class Effort(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """How hard the model looks for a source or a target.

    It lists the `sources` most recently active nodes for a source; for a target, the source's
    latest `partners`, the regular ones among the next `regulars`, and the `targets` most recently
    active. A list grows by `growth` for each further node chosen at once. Unlisted nodes are
    weighed afresh `renewals` times as they age, and each choice among them is learnt against
    `decoys` negative samples.
    """

    sources: _Listed = 28
    targets: _Listed = 5
    partners: _Listed = 20
    growth: _Few = 1
    renewals: _Few = 3
    decoys: _Few = 1
    choices: Learning = Learning(hidden=16, rate=0.008, batch=8, negligible=0.2)
    regulars: Annotated[int, msgspec.Meta(ge=0, le=MOST_LISTED)] = 0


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
    context: Annotated[int, msgspec.Meta(ge=0, le=3)] = 2
    baskets: Annotated[int, msgspec.Meta(ge=0, le=32)] = 5
    patience: Annotated[int, msgspec.Meta(ge=0, le=64)] = 12
    numbers: Learning = Learning(hidden=16, rate=0.005, negligible=0.2)
    members: Learning = Learning(hidden=16, batch=16, negligible=0.2)
    pool: Learning = Learning(hidden=16, rate=0.005, final_rate=0.001)
    coding: Effort = Effort()
    # Version 1 stores it, and nothing reads it.
    predicting: Effort = Effort(
        sources=48,
        targets=16,
        partners=12,
        growth=0,
        renewals=5,
        decoys=8,
        choices=Learning(rate=0.008),
        regulars=200,
    )

    def __post_init__(self) -> None:
        for name in (*self.node_features, *self.pair_features):
            if name not in FEATURES:
                raise ModelError(f"unknown feature {name!r}; choose from {', '.join(FEATURES)}")


_LINEAR = Learning(hidden=0, batch=8, negligible=1)
FAST = MessageSettings(
    node_features=("age", "pending", "minutes", "recent", "replies", "count", "openings", "lately"),
    context=0,
    baskets=0,
    patience=0,
    numbers=_LINEAR,
    members=_LINEAR,
    pool=_LINEAR,
    coding=Effort(1, 1, 2, growth=0, renewals=0, decoys=0, choices=_LINEAR),
)
