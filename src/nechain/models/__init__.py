"""Probability models of temporal networks.

A `chain` is Markov and parametric, and the `adaptive` models learn online. Both can code a history,
as a `process`, and give it a `score`. The `relational` event model and `link_prediction` are for
analysis only.
"""
