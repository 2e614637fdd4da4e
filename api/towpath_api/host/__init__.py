"""Everything that the API asks of the Agent Protocol host that it runs in."""
