"""The graphs that every host runs."""
