"""Whether a chain has a stationary law, and what that law is."""
