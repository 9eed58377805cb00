"""Link prediction: online neural networks over the statistics of the relational event model.

A choice, of a source or of its target, has two stages. `candidates` lists the likely nodes, and a
`network` ranks them by their `features`. All other nodes share one more row of that ranking, which
`retrieval` divides among them by their embeddings. `recording` keeps the `state` up to date, and
`kernel` learns and answers. `inputs` reads histories and queries, and `predictor` is the interface.

It is for analysis only, so its arithmetic may change from release to release.
"""
