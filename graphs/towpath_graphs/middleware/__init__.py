"""One capability a file. A hook's name is a checkpointed graph node, so these names are stored format."""
