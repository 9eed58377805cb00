"""The analysis of a temporal network, and its presentation.

`analysis` runs the models and `findings` holds their results. `terminal`, `plots` and `page`
present the findings, with wording from `summary` and `sentences`. `paper` reruns the experiments of
the paper that defines Network Evolution Chains.
"""
