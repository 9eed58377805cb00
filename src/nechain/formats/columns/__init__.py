"""What the columns of a table mean.

`roles` finds roles from names, and `guessing` from values, with `statistics` and `likelihood`.
`omissions` and `bipartite` check a reading. `cells`, `time_cells`, `clocks` and `timesets` parse
the values. `attributes` and `edge_values` find and read node attributes, weights and types.
"""
