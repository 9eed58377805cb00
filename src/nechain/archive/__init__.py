"""The .nec container, and live transmission."""
