"""Files that hold graphs, not tables: GEXF, DGS, GraphML, GML and edge lists."""
