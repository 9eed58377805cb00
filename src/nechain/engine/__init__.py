"""Compiled building blocks: the channel, the range coder and a mutable graph."""
