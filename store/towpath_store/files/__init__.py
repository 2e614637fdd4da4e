"""A job's files: their paths, contents and text."""
