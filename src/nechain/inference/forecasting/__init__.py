"""Predicted events, and forecasts of tracked properties."""
