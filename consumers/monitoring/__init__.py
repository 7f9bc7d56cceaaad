"""How a store is doing, for Prometheus, health checks and `memstream status`."""
