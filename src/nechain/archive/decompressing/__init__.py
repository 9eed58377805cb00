"""From an archive to its history or its table."""
