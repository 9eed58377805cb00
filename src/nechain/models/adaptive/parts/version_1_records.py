"""The records of a version-1 state, which were saved as the raw bytes of C structs.

These tables describe stored files and are independent of the kernels' records. Their sizes, types
and order never change. A name is that of the field that takes the value.
"""

import numpy as np


def _record(size: int, *runs: tuple[str, tuple[int, ...], str]) -> np.dtype[np.void]:
    """A struct of so many bytes, from runs of fields: their type, their shape and their names."""
    fields = [(name, (f"<{kind}", shape)) for kind, shape, names in runs for name in names.split()]
    names, formats = zip(*fields, strict=True)
    return np.dtype({"names": names, "formats": formats, "itemsize": size}, align=True)


_NETWORK = _record(
    208,
    ("i8", (), "row_weights context_weights bias output_weights direct_weights gradients"),
    ("i8", (), "squares head_weights context context_sums deltas rows activations scores"),
    ("i8", (), "errors hidden context_inputs row_inputs row_length weight_count batch"),
    ("i8", (), "examples updates"),
    ("f4", (), "rate final_rate patience negligible pooled_error"),
    ("b1", (), "frozen"),
)
_MESSAGE_STATE = _record(
    162944,
    ("f4", (256,), "node_rule pair_rule"),
    ("f4", (48,), "context"),
    ("f4", (16,), "stream_features"),
    ("f4", (48,), "day_profile"),
    ("i8", (4, 256), "latest_numbers"),
    ("i8", (4,), "largest_numbers"),
    ("i8", (2,), "recent_listed"),
    ("i8", (), "partners_listed sets_consulted patience negative_samples renewals growth"),
    ("i8", (), "regulars directed week"),
    ("f8", (), "seconds_per_stamp"),
    ("i8", (), "stops_learning stamps_to_learn"),
    ("f8", (), "seconds mean_contacts"),
    ("i8", (), "in_week contacts steps node_count pair_count next_code log_used"),
    ("i8", (), "most_recent touches last_source step_sources"),
    ("i8", (2,), "weighed_until renewed_at"),
    ("i4", (16384,), "touch_ring"),
    ("i8", (), "next_to_weigh"),
    ("u8", (), "random"),
    ("i8", (), "selection listed unlisted excluded_count queue_used top_level role"),
    ("i8", (), "source known set_size remaining cursor misses step_copies"),
    ("i4", (515,), "candidates halves"),
    ("i4", (16,), "weighing"),
    ("i4", (2048,), "excluded inside"),
    ("i4", (48,), "queue_heads"),
    ("i4", (8192,), "queued queue_next"),
)
_MESSAGE_NODE = _record(
    192,
    ("f4", (16,), "traces"),
    ("f8", (), "seconds"),
    ("i8", (), "contacts listed_in born"),
    ("i4", (), "row newer older latest_half"),
    ("f4", (), "day_phase late_day_phase waiting"),
    ("i4", (), "code"),
    ("i8", (), "supported_in"),
    ("f4", (), "support shared cited best_share"),
    ("i4", (), "level best_set latest_set own_set"),
    ("i8", (), "settled_in wanted_in touched"),
)
_MESSAGE_PAIR = _record(
    128,
    ("f4", (16,), "traces"),
    ("f8", (), "seconds"),
    ("i8", (), "contacts"),
    ("i4", (2,), "ends newer older copies"),
    ("i4", (), "last_side contact_count"),
)
_TICK_STATE = _record(
    504448,
    ("f4", (32,), "scratch"),
    ("f4", (1360,), "centres"),
    ("b1", (), "directed multigraph stateful history ends surroundings cohorts"),
    ("i8", (), "interval learn_until stride settling sweep_ratio pair_horizon"),
    ("i8", (), "node_horizon former_candidates fan recent_candidates sweep_candidates"),
    ("i8", (), "scan_limit quiet_ticks"),
    ("f8", (), "prior_variance drift negligible least_chance early_drift hidden_gain"),
    ("f8", (), "quiet_chance"),
    ("i8", (), "room budget row_count work node_leaves item_leaves"),
    ("i8", (6,), "tree_starts"),
    ("i8", (), "step tick stamp node_count item_count last_changes largest_step offers"),
    ("i8", (), "recent_count"),
    ("f8", (), "typical_changes usual_choices momentum"),
    ("b1", (), "frozen loops contacts"),
    ("i8", (3,), "watched watched_count"),
    ("i4", (1024,), "recent"),
    ("f8", (2,), "usual_partners"),
    ("f4", (65536,), "cooccurrences"),
    ("f8", (1024, 2), "contexts"),
    ("i8", (17,), "centred"),
    ("f4", (7, 3), "usual_numbers"),
    ("i8", (7,), "largest_numbers"),
    ("i8", (7, 256), "latest_numbers"),
    ("f8", (2,), "counts forecast"),
    ("f8", (2, 4), "averages misses"),
    ("i8", (), "elapsed changes choices newcomers silent_count recent_before"),
    ("f8", (), "whom_bits"),
    ("b1", (), "sweeping owes_contact"),
    ("i8", (4,), "queued"),
    ("f4", (10, 2), "outcome_counts"),
    ("f4", (16384, 3), "cohort_counts"),
    ("i8", (4,), "amounts"),
    ("i8", (8,), "cohort_keys"),
    ("i8", (2,), "latest_partners"),
    ("i4", (1025,), "candidates"),
    ("f4", (3,), "hints"),
)
_TICK_NODE = _record(
    384,
    ("f4", (16,), "traces"),
    ("f4", (48,), "embedding"),
    ("i8", (), "updated last_active offered sketched_at changed_at partners_now"),
    ("i8", (), "partners_before recent_partners older_partners"),
    ("i4", (), "presence ring degree known sent rows cut_pairs"),
    ("b1", (), "present silent has_contact"),
)
_TICK_ITEM = _record(
    192,
    ("f4", (16,), "traces"),
    ("i8", (), "updated woken asked predicted_at"),
    ("i4", (2,), "ends following preceding copies"),
    ("i4", (), "next_watched rows"),
    ("u2", (3,), "ticks"),
    ("f4", (), "pool_bits probability"),
    ("u1", (), "kind event_types"),
    ("b1", (), "up cut watched wanted from_pool"),
)

# By the name of the saved array.
MESSAGES = {
    "state": _MESSAGE_STATE,
    "networks": _NETWORK,
    "nodes": _MESSAGE_NODE,
    "pairs": _MESSAGE_PAIR,
}
TICKS = {"state": _TICK_STATE, "networks": _NETWORK, "nodes": _TICK_NODE, "items": _TICK_ITEM}
