"""Exact results for chains that are small enough to list every graph."""
