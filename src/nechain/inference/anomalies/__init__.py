"""Anomaly detection: scores for single events, and alerts for stretches of time.

`rate_kernel` and `rates` follow each pair and node, and give the `scores`. With the `rhythm` of the
week they feed the `detectors`. The `scan` tests the whole network's `signals` against a
`null_distribution`. Both raise flags, which `episodes` groups and `scored_steps` describes as
`stretches`: for a whole history in `batch`, and for a stream in `monitor`.
"""
