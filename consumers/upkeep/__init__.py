"""Work that no event asks for: retention, the archive, and rebuilding and checking an index."""
