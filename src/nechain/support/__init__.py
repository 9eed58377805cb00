"""Errors, wording, progress, parallel work and safe output: what every layer uses."""
