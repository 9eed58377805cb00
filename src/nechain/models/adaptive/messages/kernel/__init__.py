"""The compiled part of the model of messages. Start at `layout`, then `loop`."""
