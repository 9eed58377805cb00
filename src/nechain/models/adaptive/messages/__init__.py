"""The codec for contacts at irregular times: when, who, and with whom. Frozen at version 1.

`process` is the interface and `kernel` the compiled loop. No change may alter the bytes that they
write.
"""
