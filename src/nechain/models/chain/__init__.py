"""Network Evolution Chains: their laws, and simulating, scoring and coding under them."""

from nechain.models.chain import laws as laws
