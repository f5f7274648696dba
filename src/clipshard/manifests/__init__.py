"""Label files to rows, and rows to the clips that a dataset will hold. Internal."""
