"""What runs: the writer, the projector, and the loops that feed them."""
