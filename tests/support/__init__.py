"""Real services and inputs for the tests."""
