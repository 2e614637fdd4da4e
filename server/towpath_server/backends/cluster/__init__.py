"""Many processes as one server: Postgres stores the data, Procrastinate queues runs, Redis carries events."""
