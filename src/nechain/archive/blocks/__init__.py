"""A block: some steps of a history, coded under a model, that decode by themselves."""
