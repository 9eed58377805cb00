"""Network Evolution Chains: their laws, and simulating, scoring and coding under them.

A `definition` is made of `laws` and a `schedule`, and `compiling` turns it into tables. The
`kernel` decides and makes `transitions`, fed by a `runner`, to which `simulation`, `scoring` and
`process` each give a channel. `ordering` and `replay` turn a history into moves, and `model` is the
chain that users hold.
"""

from nechain.models.chain import laws as laws
