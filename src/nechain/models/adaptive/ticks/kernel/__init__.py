"""The compiled part of the model of ticks. Start at `world`, then `loop`."""
