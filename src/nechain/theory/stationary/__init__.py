"""Stationary distributions: which chains have one, and its closed forms."""
