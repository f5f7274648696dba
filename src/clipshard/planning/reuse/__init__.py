"""What `--reuse` takes from earlier datasets: clips to copy, their splits, and fixed indices."""
