"""A run from its submission to its end. Start reading at `lifecycle`."""
