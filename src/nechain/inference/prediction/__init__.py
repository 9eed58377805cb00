"""What may follow a history: its next events, and forecasts of its properties."""
