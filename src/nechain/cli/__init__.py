"""The CLI: one thin module for each command."""
