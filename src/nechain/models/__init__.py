"""Chain and its laws, Adaptive, and model files."""
