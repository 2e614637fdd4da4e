"""Metrics and traces. Both come from the changes to job records, so one replica counts each change."""
