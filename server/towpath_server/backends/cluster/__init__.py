"""Many processes as one server: Postgres holds the truth, Procrastinate dispatches, and Redis passes the word."""
