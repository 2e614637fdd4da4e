"""The tables that only a cluster has, and the migration of all tables."""

from pathlib import Path

from procrastinate.schema import SchemaManager

from towpath_server.backends.cluster.postgres import TYPES, connection_of
from towpath_server.db import Tx, schema

_LOCK = 0x746F7770617468
_FIRST = """
CREATE TABLE cluster (id {text} NOT NULL);
INSERT INTO cluster VALUES (gen_random_uuid()::text);
CREATE TABLE members (id {text} PRIMARY KEY, seen_at TIMESTAMPTZ NOT NULL, api BOOLEAN NOT NULL, graphs TEXT[]);
CREATE TABLE engine_migrations (name {text} PRIMARY KEY);
CREATE INDEX threads_by_change ON threads (updated_at, thread_id);
CREATE INDEX runs_by_lane ON runs (lane) WHERE status IN ('pending', 'running')
"""
MIGRATIONS = (_FIRST,)


def prepare(tx: Tx) -> str:
    """Apply what is missing, one process at a time, and return the cluster's id."""
    tx.run("SET LOCAL lock_timeout = 0")
    tx.run("SELECT pg_advisory_xact_lock(?)", _LOCK)
    schema.migrate(tx, TYPES)
    schema.migrate(tx, TYPES, "cluster_migrations", MIGRATIONS)
    _prepare_queue(tx)
    return str(tx.all("SELECT id FROM cluster")[0]["id"])


def _prepare_queue(tx: Tx) -> None:
    """Procrastinate ships its schema and its migrations as SQL, and leaves it to us to note which are applied."""
    applied = {row["name"] for row in tx.all("SELECT name FROM engine_migrations")}
    missing = [p for p in sorted(Path(SchemaManager.get_migrations_path()).glob("*.sql")) if p.name not in applied]
    for script in [path.read_bytes() for path in missing] if applied else [SchemaManager.get_schema().encode()]:
        connection_of(tx).execute(script, prepare=False)
    tx.many("INSERT INTO engine_migrations VALUES (?)", [(path.name,) for path in missing])
