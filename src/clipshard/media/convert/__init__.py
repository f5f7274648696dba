"""A decoded frame to the picture that is stored."""
