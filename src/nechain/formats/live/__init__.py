"""Inputs that are still being written: pipes, growing and rotated files, folders of snapshots."""
