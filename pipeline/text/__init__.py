"""Functions on text that both the write path and the read path use."""
