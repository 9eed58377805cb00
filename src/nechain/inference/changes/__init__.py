"""Whether two histories differ in their dynamics, and when one history changed.

`windows` replays a history with a bounded memory, so that its statistics do not drift as it ages.
`scores` fits one relational event model to all that is being compared, and gives each event's
score. `differences` says which mechanisms the mean scores differ in. `comparison` tests that for
two histories. `search` looks for jumps in scores over time, and `change_points` runs it on the
mechanisms and on `regrouping`, which follows who belongs with whom.
"""
