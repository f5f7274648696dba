"""The child process in which videos are decoded."""
