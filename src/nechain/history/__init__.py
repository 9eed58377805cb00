"""History: the event table, its graphs and its tracked properties."""
