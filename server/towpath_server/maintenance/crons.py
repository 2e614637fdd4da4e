"""Crons: stored schedules that submit runs. However many times were missed, a cron fires once and then goes on."""

import logging
from datetime import datetime

from orjson import loads

from towpath_common.cron import InvalidExpression, InvalidTimezone, next_time
from towpath_server.db import Row, Tx
from towpath_server.encoding import Json, dumps, iso_time, new_id
from towpath_server.errors import Invalid, NotFound, Refusal
from towpath_server.events.changes import Change
from towpath_server.request_models import Config
from towpath_server.runs.lifecycle import Lifecycle
from towpath_server.runs.request import RunOptions, new_run
from towpath_server.storage import assistants, threads
from towpath_server.storage.filters import Filter, contains, permits

logger = logging.getLogger(__name__)

_PLAIN = ("cron_id", "assistant_id", "thread_id", "schedule", "timezone", "on_run_completed", "end_time")
_COLUMNS = (*_PLAIN, "next_run_date", "created_at", "updated_at", "enabled", "owner", "metadata", "payload")


def next_date(cron: Json, now: float) -> str | None:
    """When the cron fires next, or None if it never will."""
    try:
        coming = next_time(cron["schedule"], cron["timezone"] or "UTC", now)
    except InvalidTimezone as error:
        raise Invalid(f"timezone: {error}") from error
    except InvalidExpression as error:
        raise Invalid(f"schedule: {error}") from error
    if coming is None or not cron["enabled"]:
        return None
    date = iso_time(coming)
    return None if cron["end_time"] and date > cron["end_time"] else date


def view(cron: Json) -> Json:
    """The cron as clients see it."""
    return {k: v for k, v in cron.items() if k != "owner"} | {"user_id": (cron["owner"] or {}).get("identity")}


def get(tx: Tx, cron_id: str, allowed: Filter, *, lock: bool = False) -> Json:
    """The cron, or `NotFound` if it is absent or the filter hides it."""
    row = tx.one(f"SELECT * FROM crons WHERE cron_id = ? {tx.for_update if lock else ''}", cron_id)
    if row is None or not permits(allowed, loads(row["metadata"])):
        raise NotFound("Cron", cron_id)
    return _parsed(row)


def save(tx: Tx, cron: Json, now: float) -> Json:
    """Store a new or changed cron, with its next date counted from now."""
    cron = cron | {"next_run_date": next_date(cron, now)}
    tx.run(
        f"INSERT INTO crons ({', '.join(_COLUMNS)}) VALUES ({', '.join('?' * len(_COLUMNS))}) "
        f"ON CONFLICT (cron_id) DO UPDATE SET {', '.join(f'{name} = excluded.{name}' for name in _COLUMNS[1:])}",
        *(cron[name] for name in _COLUMNS[:-4]),
        *(int(cron["enabled"]), dumps(cron["owner"]), dumps(cron["metadata"]), dumps(cron["payload"])),
    )
    if cron["next_run_date"]:
        tx.emit(Change("timer", at=datetime.fromisoformat(cron["next_run_date"]).timestamp()))
    return cron


def delete(tx: Tx, cron_id: str, allowed: Filter) -> None:
    """Remove a cron. Runs that it has started go on."""
    get(tx, cron_id, allowed, lock=True)
    tx.run("DELETE FROM crons WHERE cron_id = ?", cron_id)


def search(tx: Tx, equal: Json, metadata: Json, allowed: Filter) -> list[Json]:
    """Every match. The keys of `equal` are column names, never a caller's text."""
    rows = tx.scan(f"SELECT * FROM crons WHERE 1 = 1{''.join(f' AND {name} = ?' for name in equal)}", *equal.values())
    return [
        view(c) for c in map(_parsed, rows) if contains(c["metadata"], metadata) and permits(allowed, c["metadata"])
    ]


def fire(tx: Tx, lifecycle: Lifecycle, cron_id: str, ttl: threads.Ttl | None, now: float) -> None:
    """Submit the cron's run and move its date on, in one transaction, so that each time fires once."""
    try:
        if thread_id := get(tx, cron_id, None)["thread_id"]:
            threads.find(tx, thread_id, lock=True)
        cron = get(tx, cron_id, None, lock=True)
    except NotFound:
        return
    if not cron["next_run_date"] or cron["next_run_date"] > iso_time(now):
        return
    save(tx, cron, now)
    options = RunOptions.model_validate({k: v for k, v in cron["payload"].items() if k in RunOptions.model_fields})
    options.metadata = cron["metadata"] | {"cron_id": cron_id}
    options.config = options.config or Config()
    options.config.configurable = (options.config.configurable or {}) | {"cron_id": cron_id}
    options.on_completion = cron["on_run_completed"]
    try:
        assistant = assistants.get(tx, cron["assistant_id"], None)
        lifecycle.submit(tx, new_run(options, new_id(), thread_id, assistant, owner=cron["owner"], ttl=ttl), now)
    except Refusal as error:
        logger.warning("Cron %s skipped a run: %s", cron_id, error)


def _parsed(row: Row) -> Json:
    documents = {name: loads(row[name]) for name in _COLUMNS[-3:]}
    return {name: row[name] for name in _COLUMNS[:-4]} | {"enabled": bool(row["enabled"])} | documents
