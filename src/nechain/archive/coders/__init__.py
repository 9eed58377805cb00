"""Coders for what the model does not code: numbers, permutations and text."""
