"""Pure stages and, apart from them, the adapters for logs, indexes and models."""
