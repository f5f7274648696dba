"""Rows to classes, splits, clips and shards, and the stored plan. Internal."""
