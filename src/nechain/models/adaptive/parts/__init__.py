"""What the models of messages, of ticks and of counts are built from."""
