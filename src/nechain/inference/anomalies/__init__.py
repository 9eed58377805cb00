"""Anomaly detection: atypical stretches of time, and bursts of contacts."""
