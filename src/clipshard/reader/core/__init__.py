"""What to read, and in which order. Imports no framework."""
