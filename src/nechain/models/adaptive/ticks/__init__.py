"""The codec for discrete time: changes of state, and sampled contacts. Frozen at version 1.

`process` is the interface, `kernel` the compiled loop, and `state` defines the terms. No change may
alter the bytes that they write.
"""
