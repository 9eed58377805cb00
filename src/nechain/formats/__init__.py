"""Readers and writers of temporal networks.

`reading` and `writing` are the entry points, and `registry` lists the formats. `files` and
`unpacking` supply bytes within the `limits`, and `downloads` finds the table in a folder. `tables`
parses tables, `columns` infers what their columns mean, and `stream` reads them piece by piece.
`steps` cuts those pieces into whole steps, and `live` follows inputs that are still being written.
`gexf`, `dgs`, `graphml` and `snapshots` read graphs.
"""
