"""Packets to timed frames and sound, and those to the parts of clips."""
