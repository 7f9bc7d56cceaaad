"""`memstream serve`: the interface over HTTP."""
