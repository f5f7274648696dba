"""One pass over a video before planning, for its length and for what its small frames show."""
