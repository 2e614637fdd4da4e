"""A supervisor's tasks."""
