"""The write path, the read path and what they share. Only `adapters` does any I/O."""
