"""Decoded frames to pictures. The build and the reader of `source` share it, so they agree."""
