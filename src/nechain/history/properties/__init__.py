"""Properties of the graph, such as its triangles and components, followed over time."""
