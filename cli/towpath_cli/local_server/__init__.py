"""Finds the server that a command talks to, and starts a temporary one when there is none."""
