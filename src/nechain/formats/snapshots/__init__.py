"""Series of whole graphs, one for each time: in files, or in memory."""
