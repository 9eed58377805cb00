"""What some moves cost under a law: exactly by a replay, or quickly from a sample's table."""
