"""Compiled building blocks: the channel and its decisions, portable arithmetic, and a graph."""
