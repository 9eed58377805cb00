"""Histories from frames of events, spells or snapshots, and the policy for contradictions."""
