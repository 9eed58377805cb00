"""Scoring a live stream, raising alerts on it, and saving the state between runs."""
