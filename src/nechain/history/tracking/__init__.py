"""Properties of a history's graphs, followed from step to step."""
