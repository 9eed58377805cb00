"""Models of temporal networks that have memory and learn online, so their scores are prequential.

`messages` (contacts at irregular times), `ticks` (sampled contacts and changes of state) and
`counting` (fast, for compression only) are codecs, built from `parts`. They are frozen at version
1: their arithmetic defines the bytes of archives, and `version_1` holds their stored defaults.

The other modules are free to change. `model` and `settings` define `Adaptive`, `clock` turns times
into whole numbers, and `outlook` and `continuations` go on from the end of a history.
"""
