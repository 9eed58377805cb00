"""The adaptive model of histories that move in ticks: changes of state, and sampled contacts."""
