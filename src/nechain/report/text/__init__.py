"""The analysis in words."""
