"""From event to index: `intake` reads, `writer` decides and commits, and `projector` applies."""
