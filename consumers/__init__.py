"""What runs around the pure pipeline. `wiring.py` assembles it for a client or a worker."""
