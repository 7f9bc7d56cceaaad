"""Taking things back. Each handler changes the status of sources, and the rest is derived again."""
