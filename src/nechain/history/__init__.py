"""Temporal networks: the event table and its data, and how it is built, shaped and measured."""
