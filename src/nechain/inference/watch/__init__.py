"""Scoring a live stream, raising alerts on it, and saving the state between runs.

A row passes through `replays`, `reordering`, `shaping` and `scoring`, which `watch` joins.
"""
