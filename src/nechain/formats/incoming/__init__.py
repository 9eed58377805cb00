"""Live sources, read as they grow: the lines of a stream, and a folder of snapshots."""
