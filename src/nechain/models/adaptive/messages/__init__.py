"""The adaptive model of message-like contacts: when, who, and with whom."""
