"""The store's rows. A namespace is its labels, each followed by a dot, so a prefix is one range of the key."""

from collections.abc import Iterator, Sequence
from itertools import islice

from langgraph.store.base import GetOp, ListNamespacesOp, MatchCondition, PutOp, SearchOp
from orjson import loads

from towpath_server.db import Row, Tx
from towpath_server.encoding import iso_time
from towpath_server.events.changes import Change
from towpath_server.storage.filters import satisfies

Namespace = tuple[str, ...]
_FRESH = "(expires_at IS NULL OR expires_at > ?)"
_KEY = "prefix = ? AND name = ?"
_SMALL_COUNT, _SMALL_BYTES = 64, 16 * 1024


def namespace_of(row: Row) -> Namespace:
    """The labels of a row's namespace."""
    return tuple(row["prefix"].split(".")[:-1])


def get(tx: Tx, op: GetOp, now: float) -> Row | None:
    """One item that has not expired."""
    return tx.one(f"SELECT * FROM items WHERE {_KEY} AND {_FRESH}", _prefix(op.namespace), op.key, now)


def put(tx: Tx, op: PutOp, body: bytes | None, vectors: tuple[int, bytes] | None, now: float) -> None:
    """Store an item with its embeddings, or with no body delete it."""
    key = (_prefix(op.namespace), op.key)
    tx.run(f"DELETE FROM item_vectors WHERE {_KEY}", *key)
    if body is None:
        tx.run(f"DELETE FROM items WHERE {_KEY}", *key)
        return
    expires_at = None if op.ttl is None else now + op.ttl * 60
    tx.run(
        "INSERT INTO items VALUES (?, ?, ?, ?, ?, ?, ?) ON CONFLICT (prefix, name) DO UPDATE SET body = excluded.body, "
        "updated_at = excluded.updated_at, ttl_minutes = excluded.ttl_minutes, expires_at = excluded.expires_at",
        *(*key, iso_time(now), iso_time(now), op.ttl, expires_at, body),
    )
    if vectors:
        tx.run("INSERT INTO item_vectors VALUES (?, ?, ?, ?)", *key, *vectors)
    tx.emit(Change("store", namespace=op.namespace, key=op.key))
    if expires_at is not None:
        tx.emit(Change("timer", at=expires_at))


def search(tx: Tx, op: SearchOp, now: float) -> Sequence[Row]:
    """One page of a namespace and those inside it, in order of namespace and key."""
    sql = f"SELECT * FROM items WHERE prefix >= ? AND prefix < ? AND {_FRESH} ORDER BY prefix, name"
    values = (*_bounds(op.namespace_prefix), now)
    if not op.filter:
        return tx.all(f"{sql} LIMIT ? OFFSET ?", *values, op.limit, op.offset)
    return list(islice(_filtered(tx.scan(sql, *values), op), op.offset, op.offset + op.limit))


def search_if_small(tx: Tx, op: SearchOp, now: float) -> Sequence[Row] | None:
    """As `search`, or None as soon as the namespace turns out to hold many items or a large one."""
    rows = tx.all(
        "SELECT prefix, name, created_at, updated_at, ttl_minutes, CASE WHEN length(body) <= ? THEN body END AS body "
        f"FROM items WHERE prefix >= ? AND prefix < ? AND {_FRESH} ORDER BY prefix, name LIMIT ?",
        *(_SMALL_BYTES, *_bounds(op.namespace_prefix), now, _SMALL_COUNT + 1),
    )
    if len(rows) > _SMALL_COUNT or any(row["body"] is None for row in rows):
        return None
    return list(islice(_filtered(iter(rows), op), op.offset, op.offset + op.limit))


def with_vectors(tx: Tx, op: SearchOp, now: float) -> Iterator[Row]:
    """Every match of a search, with `vectors` and `embedding` columns that are null if it was not indexed."""
    rows = tx.scan(
        "SELECT i.*, v.vectors, v.body AS embedding FROM items i LEFT JOIN item_vectors v "
        f"ON v.prefix = i.prefix AND v.name = i.name WHERE i.prefix >= ? AND i.prefix < ? AND {_FRESH}",
        *(*_bounds(op.namespace_prefix), now),
    )
    return _filtered(rows, op)


def refresh(tx: Tx, rows: Sequence[Row], now: float) -> None:
    """Start the TTL of these items afresh."""
    tx.many(
        f"UPDATE items SET expires_at = ? + ttl_minutes * 60 WHERE {_KEY}",
        [(now, row["prefix"], row["name"]) for row in rows],
    )


def namespaces(tx: Tx, op: ListNamespacesOp, now: float) -> list[Namespace]:
    """One page of the namespaces in use. It steps from one to the next, and does not read their items."""
    conditions = op.match_conditions or ()
    start = next((tuple(c.path) for c in conditions if c.match_type == "prefix"), ())
    low, high = _bounds(start[: start.index("*")] if "*" in start else start)
    found: dict[Namespace, None] = {}
    sql = f"SELECT prefix FROM items WHERE prefix >= ? AND prefix < ? AND {_FRESH} ORDER BY prefix LIMIT 1"
    while len(found) < op.offset + op.limit and (row := tx.one(sql, low, high, now)):
        namespace, low = namespace_of(row), row["prefix"] + "\x01"
        if all(_matches(condition, namespace) for condition in conditions):
            found[namespace[: op.max_depth]] = None
            if op.max_depth is not None and len(namespace) >= op.max_depth:
                low = _bounds(namespace[: op.max_depth])[1]
    return list(found)[op.offset :]


def expire(tx: Tx, now: float, limit: int) -> None:
    """Delete up to `limit` items whose time is up."""
    rows = tx.all(f"SELECT prefix, name FROM items WHERE expires_at <= ? LIMIT ? {tx.for_update}", now, limit)
    for table in ("item_vectors", "items"):
        tx.many(f"DELETE FROM {table} WHERE {_KEY}", [(row["prefix"], row["name"]) for row in rows])


def _prefix(namespace: Namespace) -> str:
    return ".".join((*namespace, ""))


def _bounds(namespace: Namespace) -> tuple[str, str]:
    prefix = _prefix(namespace)
    return (prefix, f"{prefix[:-1]}/") if prefix else ("", "\U0010ffff" * 4)


def _filtered(rows: Iterator[Row], op: SearchOp) -> Iterator[Row]:
    for row in rows:
        value = loads(row["body"]) if op.filter else {}
        if all(satisfies(value.get(key), condition) for key, condition in (op.filter or {}).items()):
            yield row


def _matches(condition: MatchCondition, namespace: Namespace) -> bool:
    size = len(condition.path)
    if len(namespace) < size:
        return False
    part = namespace[:size] if condition.match_type == "prefix" else namespace[len(namespace) - size :]
    return all(wanted in ("*", label) for wanted, label in zip(condition.path, part, strict=True))
