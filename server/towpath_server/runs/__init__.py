"""A run's stored state, from its submission to its end. Start at `lifecycle`; `execution` runs the graph."""
