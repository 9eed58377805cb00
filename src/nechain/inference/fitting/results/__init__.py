"""A finished fit: its tables, its words, and its checks against the data."""
