"""A video's own packets in an MP4, with a table by which a reader finds those of a frame."""
