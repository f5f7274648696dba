"""`clipshard verify`: checks of a dataset's files and records."""
