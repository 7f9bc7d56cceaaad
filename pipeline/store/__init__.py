"""One scope's records as points: `projection` writes them, and `scoped` reads them back."""
