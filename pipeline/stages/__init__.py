"""Functions of their arguments alone: no I/O, no clock, no randomness."""
