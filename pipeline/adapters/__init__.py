"""Logs, indexes and models. Each module is imported only when it is used."""
