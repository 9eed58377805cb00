"""Prediction of the next events, and forecasts of tracked properties with their intervals."""
