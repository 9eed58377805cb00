"""Exact results for chains that are small enough to enumerate every graph."""
