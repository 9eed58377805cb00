"""Network Evolution Chains: their laws, and simulating, scoring and coding under them.

A `definition` is made of `laws` and a `schedule`, and `compiling` turns it into tables. The
`kernel` decides and applies `transitions`. A `runner` drives it, through the channel that
`simulation`, `scoring` or `process` (coding) supplies. `replay` turns a history into transitions,
`files` stores a chain, and `model` gives a definition its methods.
"""

from nechain.models.chain import laws as laws
