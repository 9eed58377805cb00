"""Fitting chains to histories by maximum likelihood and minimum description length (MDL).

`fit` turns histories into `observations`, and its arguments into a `specification`.
`model_selection` ranks `candidates` for each role: `schedules`, `node_laws` and `edge_laws`, the
last two through `choice_laws`. A candidate is one of the `families`, taken to its optimum by the
`optimiser`, on the exact `likelihood` or the `approximate_likelihood`. `phases` finds change
points. The `result` has a `goodness_of_fit` and a `stationarity`, and `display` puts it in words.
"""
