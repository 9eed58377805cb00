"""Stationary laws, entropy rates, property chains and continuous time."""
