"""Deflate's preset dictionary. It is part of format version 1, and must never change."""

PRESET = b"time"
