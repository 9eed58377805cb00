"""What simulated estimates share: stationary runs, their scheduling, and means with intervals."""
