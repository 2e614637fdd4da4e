"""Places where a command can run: bubblewrap, or a deepagents sandbox backend. They know nothing of jobs."""
