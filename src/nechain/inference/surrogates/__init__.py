"""Surrogate histories: synthetic twins from the relational event model, and null models.

A `template` holds what a twin takes from the original: its clock, and for each node its presence
and its `quotas`. The model that chooses the pairs has some `derived` statistics beyond those of
`explain`. It comes from `fitting` and then `calibration`, and `kernel` draws from it. `layers` does
all that for the ties or for the contacts, and `twins` adapts it to the nodes and the span wanted.

`null_models` shuffles instead, `assembly` turns either result into a history, and `surrogate` is
the call that users make. `check` sets synthetic histories beside the real one.
"""
