"""What the three codecs are built from. Its arithmetic is frozen at version 1, as theirs is."""
