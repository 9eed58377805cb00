"""Network Property Chains: a function of the graph, followed over time (sections 4 and 6.4)."""
