"""A container's packets, with their times and losses."""
