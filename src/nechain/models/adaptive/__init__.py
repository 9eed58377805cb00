"""The adaptive model, which has memory and learns as it reads."""
