"""Surrogate histories: synthetic twins from the relational event model, and null models.

A `template` holds what a twin takes from the original: its clock, and for each node its presence
and its `quotas`. `twins` fits the model that chooses the pairs, and `kernel` draws from it.
`null_models` shuffles instead, `assembly` turns either result into a history, and `surrogate` is
the call that users make. `check` sets synthetic histories beside the real one.
"""
