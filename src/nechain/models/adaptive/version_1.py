"""The settings of version 1 of the adaptive codecs: `messages`, `ticks` and `counting`.

The codecs are frozen. Their arithmetic and constants define the bytes of every stored archive, so
these never change. A setting may be added if one of its values keeps today's bytes, and that value
goes in the tables here. A setting that a stored file lacks is taken from them, never from the
defaults of the structs, which are the user's and may improve.
"""

from typing import Any

import msgspec

from nechain.models.adaptive.counting import Counting
from nechain.models.adaptive.model import Adaptive

type _Settings = dict[str, Any]

_NETWORK: _Settings = {
    "hidden": 16,
    "rate": 0.02,
    "final_rate": 0.0005,
    "patience": 100,
    "batch": 4,
    "negligible": 0.03,
}
_MESSAGES: _Settings = {
    "node_features": (
        *("age", "pending", "minutes", "recent"),
        *("replies", "sessions", "openings", "partners"),
    ),
    "pair_features": (
        *("age", "unanswered", "count", "recent"),
        *("lately", "replies", "mean_age", "minutes"),
    ),
    "context": 2,
    "baskets": 5,
    "patience": 12,
    "numbers": _NETWORK | {"rate": 0.005, "negligible": 0.2},
    "members": _NETWORK | {"batch": 16, "negligible": 0.2},
    "pool": _NETWORK | {"rate": 0.005, "final_rate": 0.001},
    "coding": {
        "sources": 28,
        "targets": 5,
        "partners": 20,
        "growth": 1,
        "renewals": 3,
        "decoys": 1,
        "choices": _NETWORK | {"rate": 0.008, "batch": 8, "negligible": 0.2},
        "regulars": 0,
    },
    "predicting": {
        "sources": 48,
        "targets": 16,
        "partners": 12,
        "growth": 0,
        "renewals": 5,
        "decoys": 8,
        "choices": _NETWORK | {"hidden": 32, "rate": 0.008},
        "regulars": 200,
    },
}
_SAMPLES: _Settings = {
    "features": ("history", "ends", "surroundings"),
    "hidden": 32,
    "doubt": 0.011,
    "drift": 0.0,
    "early_drift": 0.008,
    "hidden_gain": 2.8,
    "negligible": 0.2,
    "stride": 32,
    "settling": 1000,
    "numbers": _NETWORK,
    "pair_horizon": 256,
    "node_horizon": 128,
    "least_chance": 0.0003,
    "quiet_chance": 0.003,
    "quiet_ticks": 8,
    "sweep_ratio": 0,
    "former_candidates": 16,
    "fan": 3,
    "recent_candidates": 4,
    "sweep_candidates": 0,
    "census": 512,
}
_STATES: _Settings = _SAMPLES | {
    "features": ("history", "ends", "surroundings", "cohorts"),
    "doubt": 0.008,
    "drift": 1e-6,
    "early_drift": 0.006,
    "hidden_gain": 2.5,
    "negligible": 0.1,
    "stride": 16,
    "pair_horizon": 64,
    "node_horizon": 16,
    "least_chance": 0.001,
    "quiet_chance": 0.01,
    "sweep_ratio": 512,
    "sweep_candidates": 128,
    "census": 1024,
}
ADAPTIVE: _Settings = {
    **dict.fromkeys(("stream", "grid", "interval", "day", "learn_until")),
    "messages": _MESSAGES,
    "samples": _SAMPLES,
    "states": _STATES,
}
COUNTING: _Settings = {"listed": 7, "mean_weight": 16}


def decode_adaptive(stored: _Settings) -> Adaptive:
    """The model with these stored settings. Invalid ones raise `msgspec.ValidationError`."""
    return msgspec.convert(_completed(stored, ADAPTIVE), Adaptive)


def decode_counting(stored: _Settings) -> Counting:
    """The counting model with these stored settings, likewise."""
    return msgspec.convert(_completed(stored, COUNTING), Counting)


def _completed(stored: Any, defaults: Any) -> Any:
    if not (isinstance(stored, dict) and isinstance(defaults, dict)):
        return stored
    return defaults | {key: _completed(value, defaults.get(key)) for key, value in stored.items()}
