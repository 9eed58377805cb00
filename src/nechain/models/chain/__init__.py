"""Network Evolution Chains: their laws, and simulating, scoring and coding under them."""
