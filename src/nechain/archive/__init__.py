"""The .nec archive, and live transmission. docs/archive.md specifies the format.

`container` frames the records. The first is the `header`; the others hold `blocks` of the history
and the `tables` behind it, both built on `coders`. `compressing` and `decompressing` are the two
directions for whole sources, and `live` is both for a history that is still going on.
"""
