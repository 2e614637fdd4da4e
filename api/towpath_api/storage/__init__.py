"""Reads, writes and deletes jobs' records."""
