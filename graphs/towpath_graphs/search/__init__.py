"""Ranked search: passages in an SQLite FTS5 index."""
