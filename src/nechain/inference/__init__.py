"""What models say of real histories.

`fitting` fits chains, and `explanation` fits the relational event model. `changes` compares two
histories, or the parts of one. `surprise` scores events, and `anomalies` and `watch` raise alerts.
`forecasting` predicts, and `link_evaluation` tests link prediction. `ensembles` simulates chains
many times, and `surrogates` makes synthetic copies of a history.
"""
