"""What is read across jobs: usage, monthly budgets, and the state of the server."""
