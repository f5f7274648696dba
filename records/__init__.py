"""The on-disk format, and what every other layer shares. Internal, except `ingraph`."""
