"""Entropy rates and typical sets, of events and of relabelled graphs."""
