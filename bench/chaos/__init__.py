"""Takes many jobs through many faults, and counts what was lost, hung, doubled or repeated."""
