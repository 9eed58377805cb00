"""Scoring a history as it arrives, and raising alerts on it."""
