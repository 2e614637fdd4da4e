"""Finding threads. Equality on top-level scalar metadata uses an index; any other condition is checked row by row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from orjson import loads

from towpath_server.db import Row, Tx, placeholders
from towpath_server.encoding import Json
from towpath_server.storage import threads
from towpath_server.storage.filters import Filter, contains, equalities, is_scalar, labels, permits

_INDEXED_AT_MOST = 8


@dataclass(frozen=True)
class Query:
    """Which threads, and in what order. `sort_by` is a column name, never a caller's text."""

    allowed: Filter = None
    metadata: Json = field(default_factory=dict)
    values: Json = field(default_factory=dict)
    ids: Sequence[str] | None = None
    status: str | None = None
    sort_by: str = "created_at"
    descending: bool = True

    @property
    def labels(self) -> list[str]:
        return sorted(labels(self.metadata) | labels(equalities(self.allowed)))

    @property
    def indexed(self) -> bool:
        """Whether SQL alone answers it."""
        plain = all(map(is_scalar, self.metadata.values())) and len(equalities(self.allowed)) == len(self.allowed or ())
        return plain and not self.values and self.ids is None and len(self.labels) <= _INDEXED_AT_MOST


def search(tx: Tx, query: Query, limit: int, offset: int) -> Sequence[Row]:
    """One page of matching rows."""
    source, values, table = _source(tx, query)
    direction = "DESC" if query.descending else "ASC"
    table = table if query.sort_by == "created_at" else "t"
    sql = f"SELECT t.* {source} ORDER BY {table}.{query.sort_by} {direction}, {table}.thread_id {direction}"
    if query.indexed:
        return tx.all(f"{sql} LIMIT ? OFFSET ?", *values, limit, offset)
    return list(islice(_matching(tx, query, tx.scan(sql, *values)), offset, offset + limit))


def count(tx: Tx, query: Query) -> int:
    """How many threads match."""
    source, values, _ = _source(tx, query)
    if query.indexed:
        return int(tx.all(f"SELECT count(*) AS n {source}", *values)[0]["n"])
    return sum(1 for _ in _matching(tx, query, tx.scan(f"SELECT t.thread_id, t.metadata {source}", *values)))


def _source(tx: Tx, query: Query) -> tuple[str, list[Any], str]:
    """The FROM and WHERE clauses, their values, and the table whose index gives the order of creation."""
    status = ("t.status = ?", query.status) if query.status else ("t.status <> ?", threads.GONE)
    if query.ids is not None:
        ids = list(query.ids) or [""]
        return f"FROM threads t WHERE t.thread_id IN ({placeholders(ids)}) AND {status[0]}", [*ids, status[1]], "t"
    if not (wanted := _rarest_first(tx, query.labels[:_INDEXED_AT_MOST])):
        return f"FROM threads t WHERE {status[0]}", [status[1]], "t"
    also = (
        " AND EXISTS (SELECT 1 FROM thread_labels o "
        "WHERE o.label = ? AND o.created_at = l.created_at AND o.thread_id = l.thread_id)"
    )
    return (
        f"FROM thread_labels l CROSS JOIN threads t WHERE l.label = ?{also * (len(wanted) - 1)} "
        f"AND t.thread_id = l.thread_id AND {status[0]}",
        [*wanted, status[1]],
        "l",
    )


def _rarest_first(tx: Tx, wanted: list[str]) -> list[str]:
    """Count each label only as far as it takes to tell them apart."""
    if len(wanted) < 2:
        return wanted
    sql = "SELECT count(*) AS n FROM (SELECT 1 FROM thread_labels WHERE label = ? LIMIT ?) AS sample"
    for cap in (128, 2048):
        sizes = {label: tx.all(sql, label, cap)[0]["n"] for label in wanted}
        if min(sizes.values()) < cap:
            break
    return sorted(wanted, key=sizes.__getitem__)


def _matching(tx: Tx, query: Query, rows: Iterator[Row]) -> Iterator[Row]:
    for row in rows:
        metadata = loads(row["metadata"])
        if not (contains(metadata, query.metadata) and permits(query.allowed, metadata)):
            continue
        if not query.values or contains(loads(threads.values_of(tx, row["thread_id"]) or b"{}"), query.values):
            yield row
