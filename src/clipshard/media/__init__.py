"""Video files to frames and audio. Internal."""
