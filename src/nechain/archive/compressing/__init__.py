"""From a source to an archive: what is kept, how it is cut up, and under which model."""
