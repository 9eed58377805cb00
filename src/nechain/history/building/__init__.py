"""Histories from frames of events, spells or snapshots, whole or in batches; and net form."""
