"""Fitting chains to histories by maximum likelihood and minimum description length (MDL).

`fit` turns histories into `observations`, and its arguments into a `specification`.
`model_selection` ranks `candidates` for each role: `schedules` and `edge_schedules`, and through
`choice_laws` the `node_laws` and `edge_laws`, which must also beat their `null_models`. A candidate
is one of the `families`, taken to its optimum by the `optimiser`, on the exact `likelihood` or the
`approximate_likelihood`. `phases` finds change points. The `fitted_chain` holds the numbers, with
its `stationarity`. The `result` adds its `goodness_of_fit`, and `display` puts it in words.
"""
