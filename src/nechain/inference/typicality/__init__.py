"""Finding the stretches of a history that are unlike the rest, in a batch or as it grows."""
