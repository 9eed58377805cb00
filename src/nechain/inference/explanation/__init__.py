"""Which mechanisms drive a history, and how many bits each is worth.

`explain` fits the relational event model with `logit`, after `groups` and `rhythm` have estimated
their own parts. `attribution` judges the mechanisms on later events, and `sentences` words them.
"""
