"""Figures. Each function draws on `ax=`, or else on a new figure, and returns the axes."""
