"""The loop behind ``nechain watch``."""
