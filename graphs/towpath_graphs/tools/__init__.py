"""The tools that agents are given."""
