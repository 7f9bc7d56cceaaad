"""The backend for a store behind `memstream serve`."""
