"""The paper's two ways to give a chain real time (section 5)."""
