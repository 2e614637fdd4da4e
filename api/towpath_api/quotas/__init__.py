"""Limits on what one owner may use."""
