"""Models that have memory and learn as they read.

`Adaptive` runs `messages` for contacts at irregular times, and `ticks` for sampled contacts and
changes of state. `counting` only compresses, and does so faster. All are built from `parts`.
"""
