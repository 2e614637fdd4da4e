"""Everything that the job layer asks of an Agent Protocol host, apart from its store."""
