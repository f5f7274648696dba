"""DirectRunner's Python engine, on all of this machine's cores."""
