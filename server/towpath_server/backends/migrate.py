"""Moves an embedded store into a cluster's Postgres. `db.schema` has the migrations of the schema."""

import asyncio
from pathlib import Path

from towpath_server.errors import cluster_drivers


def migrate(data_dir: str | Path, database_url: str) -> dict[str, int]:
    """Move the store of a stopped embedded server into an empty Postgres database, and count each table's rows.

    Raises `StartupError`, and has then moved nothing.
    """
    with cluster_drivers():
        from towpath_server.backends.cluster.import_sqlite import move
    return asyncio.run(move(Path(data_dir), database_url))
