"""The report: one HTML file with no scripts, and nothing to fetch."""
