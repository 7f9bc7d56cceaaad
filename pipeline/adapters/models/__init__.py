"""The models, each loaded on first use. `consumers/wiring.py` hands them to the pure code."""
