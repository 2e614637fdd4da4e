"""Live notifications: committed changes, and stream events. Any may be lost; the database has the state."""
