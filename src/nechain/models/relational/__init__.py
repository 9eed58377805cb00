"""The relational event model: who acts next, and towards whom, given all that came before.

`sequence` lists a history's events one at a time. `statistics` keeps what the model knows of each
node and pair as they are replayed, `covariates` adds what is known of nodes from outside, and
`risk_sets` tabulates both for the node that each event chose and for its alternatives. `model`
holds the fitted coefficients.
"""
