"""Finds the server that a command talks to, and starts an embedded one when there is none."""
