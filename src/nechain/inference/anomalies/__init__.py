"""Anomaly detection: a scan statistic for atypical stretches of time, and scores for bursts."""
