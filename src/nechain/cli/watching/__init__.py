"""The parts of `nechain watch`: a `session` with its `metrics`, and the loop for each source."""
