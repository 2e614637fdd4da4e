"""Metrics and traces. Both are read off the changes to jobs' records, so one replica counts each change."""
