"""Builds a deep agent from Towpath's middleware."""
