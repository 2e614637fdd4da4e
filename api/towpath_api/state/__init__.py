"""A job's life as pure decisions over its record. Nothing here reads a clock or a host."""
