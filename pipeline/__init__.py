"""Build and check datasets."""
