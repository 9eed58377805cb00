"""The file formats of graph tools: GEXF, DGS, GraphML and GML."""
