"""The compiled side of a chain. Each law is written once, as decisions put to a channel."""
