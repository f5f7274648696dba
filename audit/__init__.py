"""Looking at finished files: verify, preview and inspect. Internal."""
