"""A model of contacts that only counts: several times as fast as the networks, and blunter."""
