"""Ways to look at a history: as NetworkX graphs, at a prompt, and beside another."""
