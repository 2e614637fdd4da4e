"""What is passed on as it happens: changes, and the events of streams. None of it is the truth."""
