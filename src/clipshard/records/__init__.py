"""The on-disk format. Internal, except `ingraph`."""
