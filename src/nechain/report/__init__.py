"""The analysis as data, its plots and its HTML page."""
