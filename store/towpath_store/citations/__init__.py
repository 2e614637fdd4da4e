"""Finds quotes and `path:line` places in text. Everything here is pure."""
