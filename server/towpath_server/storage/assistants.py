"""Assistants: a graph with a saved config, in numbered versions."""

import uuid
from collections.abc import Mapping

from orjson import loads

from towpath_server.db import Row, Tx
from towpath_server.encoding import Json, dumps, iso_time
from towpath_server.errors import Conflict, NotFound
from towpath_server.storage.filters import Filter, contains, permits

_NAMESPACE = uuid.UUID("6ba7b821-9dad-11d1-80b4-00c04fd430c8")
_DOCUMENTS = ("metadata", "config", "context")
_VERSIONED = ("assistant_id", "graph_id", "name", "version", "created_at", "description", *_DOCUMENTS)
FIELDS = (*_VERSIONED, "updated_at")


def default_id(graph_id: str) -> str:
    """The id of a graph's own assistant, the same as on other LangGraph hosts."""
    return str(uuid.uuid5(_NAMESPACE, graph_id))


def get(tx: Tx, assistant_id: str, allowed: Filter, *, lock: bool = False) -> Json:
    """The assistant, or `NotFound` if it is absent or the filter hides it."""
    row = tx.one(f"SELECT * FROM assistants WHERE assistant_id = ? {tx.for_update if lock else ''}", assistant_id)
    if row is None or not permits(allowed, (assistant := _view(row, FIELDS))["metadata"]):
        raise NotFound("Assistant", assistant_id)
    return assistant


def create(tx: Tx, fields: Json, allowed: Filter, *, reuse: bool, now: float) -> Json:
    """Store version 1."""
    assistant = _mirrored({}, fields) | {"version": 1, "created_at": iso_time(now), "updated_at": iso_time(now)}
    if _insert(tx, "assistants", FIELDS, assistant):
        _insert(tx, "assistant_versions", _VERSIONED, assistant)
        return assistant
    existing = get(tx, fields["assistant_id"], allowed)
    if not reuse:
        raise Conflict(f"Assistant with ID {fields['assistant_id']} already exists")
    return existing


def register(tx: Tx, descriptions: Mapping[str, str | None], now: float) -> None:
    """Give each graph of the project its own assistant."""
    for graph_id, description in descriptions.items():
        fields = {"assistant_id": default_id(graph_id), "graph_id": graph_id, "name": graph_id}
        documents: Json = {"metadata": {"created_by": "system"}, "config": {}, "context": {}}
        stored = create(tx, fields | documents | {"description": description}, None, reuse=True, now=now)
        if stored["version"] == 1 and stored["description"] != description:
            _make_current(tx, stored | {"description": description})


def update(tx: Tx, assistant_id: str, changes: Json, allowed: Filter, now: float) -> Json:
    """Store a new version. Metadata is merged; any other field that is given is replaced."""
    current = get(tx, assistant_id, allowed, lock=True)
    last = tx.all("SELECT max(version) AS n FROM assistant_versions WHERE assistant_id = ?", assistant_id)[0]["n"]
    metadata = current["metadata"] | changes.get("metadata", {})
    assistant = _mirrored(current, changes) | {"metadata": metadata, "version": last + 1, "updated_at": iso_time(now)}
    _insert(tx, "assistant_versions", _VERSIONED, assistant | {"created_at": iso_time(now)})
    return _make_current(tx, assistant)


def set_latest(tx: Tx, assistant_id: str, version: int, allowed: Filter, now: float) -> Json:
    """Go back, or forward, to a stored version."""
    current = get(tx, assistant_id, allowed, lock=True)
    row = tx.one("SELECT * FROM assistant_versions WHERE assistant_id = ? AND version = ?", assistant_id, version)
    if row is None:
        raise NotFound("Assistant version", str(version))
    return _make_current(
        tx, _view(row, _VERSIONED) | {"created_at": current["created_at"], "updated_at": iso_time(now)}
    )


def versions(tx: Tx, assistant_id: str, metadata: Json, allowed: Filter) -> list[Json]:
    """Every matching version, newest first."""
    get(tx, assistant_id, allowed)
    rows = tx.all("SELECT * FROM assistant_versions WHERE assistant_id = ? ORDER BY version DESC", assistant_id)
    return [_view(row, _VERSIONED) for row in rows if contains(loads(row["metadata"]), metadata)]


def search(tx: Tx, graph_id: str | None, name: str | None, metadata: Json, allowed: Filter) -> list[Json]:
    """Every match. `name` is any part of the name, in any case."""
    return [
        _view(row, FIELDS)
        for row in tx.scan("SELECT * FROM assistants WHERE graph_id = coalesce(?, graph_id)", graph_id)
        if (name or "").casefold() in row["name"].casefold()
        and contains(stored := loads(row["metadata"]), metadata)
        and permits(allowed, stored)
    ]


def delete(tx: Tx, assistant_id: str, allowed: Filter) -> None:
    """Remove the assistant with its versions and its crons."""
    get(tx, assistant_id, allowed, lock=True)
    for table in ("crons", "assistant_versions", "assistants"):
        tx.run(f"DELETE FROM {table} WHERE assistant_id = ?", assistant_id)


def _mirrored(current: Json, changes: Json) -> Json:
    """Settings that are given as `context` or as `configurable` replace both, so that neither goes stale."""
    assistant, context = current | changes, changes.get("context")
    if configurable := changes.get("config", {}).get("configurable"):
        return assistant | {"context": context or configurable}
    if context or (context is not None and "config" not in changes):
        return assistant | {"config": assistant["config"] | {"configurable": context}}
    return assistant


def _view(row: Row, fields: tuple[str, ...]) -> Json:
    return {name: loads(row[name]) if name in _DOCUMENTS else row[name] for name in fields}


def _stored(assistant: Json, fields: tuple[str, ...]) -> list[object]:
    return [dumps(assistant[name]) if name in _DOCUMENTS else assistant[name] for name in fields]


def _insert(tx: Tx, table: str, fields: tuple[str, ...], assistant: Json) -> bool:
    sql = f"INSERT INTO {table} ({', '.join(fields)}) VALUES ({', '.join('?' * len(fields))}) ON CONFLICT DO NOTHING"
    return tx.run(sql, *_stored(assistant, fields)) > 0


def _make_current(tx: Tx, assistant: Json) -> Json:
    sql = f"UPDATE assistants SET {', '.join(f'{name} = ?' for name in FIELDS)} WHERE assistant_id = ?"
    tx.run(sql, *_stored(assistant, FIELDS), assistant["assistant_id"])
    return assistant
