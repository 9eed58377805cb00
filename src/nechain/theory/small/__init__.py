"""Chains small enough to list: their graphs, their transition matrix and its algebra."""
