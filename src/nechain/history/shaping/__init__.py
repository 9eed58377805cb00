"""New histories from old: a range of time, coarser steps, some nodes, other labels."""
