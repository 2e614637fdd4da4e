"""What differs between the embedded backend (one process on SQLite) and a cluster (Postgres and Redis)."""
