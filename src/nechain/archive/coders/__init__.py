"""Coders for what the model does not code: numbers, permutations, rows, text and structs."""
