"""The table behind a history: its rows in their order, and every cell as it was given."""
