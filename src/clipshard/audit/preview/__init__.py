"""`clipshard preview`: one page that shows a dataset."""
