"""Fitting each role's rival laws, and putting the best together as a chain."""
