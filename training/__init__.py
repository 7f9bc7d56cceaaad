"""Trains the two fact models. This package is not installed with memstream."""
