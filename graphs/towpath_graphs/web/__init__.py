"""Fetches web pages for jobs that have `web`."""
