"""What a run knows of its job, and what it reports."""
