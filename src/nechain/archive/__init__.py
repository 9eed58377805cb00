"""The .nec archive, and live transmission. docs/archive-format.md specifies the format.

`container` frames the records. The first is the `header`, with any `node_attributes`; the others
hold `blocks` of the history and the `tables` behind it, both built on `coders`.

Writing: `compression` takes `sources`, whole or by `streaming`, and codes their `segments` under
the model of `model_choice`. `appending` extends a file with `additions`.
Reading: `decoding` turns records into sections and rows, and `decompression` into histories and
tables. `reading` is the public `read`. `live` does both directions a frame at a time.
"""
