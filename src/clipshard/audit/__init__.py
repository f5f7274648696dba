"""Looking at finished files: verify and preview. Internal."""
