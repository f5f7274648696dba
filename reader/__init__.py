"""Read datasets."""
