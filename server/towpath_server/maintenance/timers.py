"""The loop that fires crons, deletes what has expired and sends webhooks. It sleeps until the next is due."""

import asyncio
import logging
import math
from datetime import datetime

from towpath_server.context import ServerContext
from towpath_server.db import Tx
from towpath_server.encoding import iso_time
from towpath_server.events.changes import Change
from towpath_server.events.waiting import wait_for_event
from towpath_server.maintenance import crons, webhooks
from towpath_server.storage import checkpoint_history, items, threads

logger = logging.getLogger(__name__)

MAX_SLEEP_SECONDS = 60
"""In case the clock was set, or another process's signal was lost."""
MIN_SLEEP_SECONDS = 0.05
_BATCH = 200
_DELIVERIES = 32


class Timers:
    """Any number of processes may run this: each piece of work is taken in a transaction."""

    def __init__(self, server: ServerContext) -> None:
        self._server = server
        self._wakeup = asyncio.Event()
        self._wake_at = math.inf
        self._deliveries: set[asyncio.Task[None]] = set()
        server.signals.on_change.append(self._notice)

    async def run(self) -> None:
        """Work until cancelled."""
        try:
            while True:
                self._wake_at = math.inf
                try:
                    due = await self._work(self._server.db.now())
                except Exception as error:
                    logger.warning("Timed work failed and will be tried again: %r", error)
                    due = self._server.db.now() + 2
                self._wake_at = min(self._wake_at, due, self._server.db.now() + MAX_SLEEP_SECONDS)
                await asyncio.sleep(MIN_SLEEP_SECONDS)
                while (left := self._wake_at - self._server.db.now()) > 0 and await wait_for_event(self._wakeup, left):
                    pass
        finally:
            for delivery in self._deliveries:
                delivery.cancel()

    def _notice(self, change: Change) -> None:
        if change.kind == "timer" and change.at < self._wake_at:
            self._wake_at = change.at
            self._wakeup.set()

    async def _work(self, now: float) -> float:
        """Do what is due, and say when the next thing is."""
        server, db = self._server, self._server.db
        due = await db.read_small(_next_times)
        if due["crons"] <= now:
            sql = "SELECT cron_id FROM crons WHERE next_run_date <= ? ORDER BY next_run_date LIMIT ?"
            for row in await db.read(lambda tx: tx.all(sql, iso_time(now), _BATCH)):
                await db.write(crons.fire, server.lifecycle, row["cron_id"], server.default_ttl, now)
        if due["threads"] <= now:
            rows = await db.read(
                lambda tx: tx.all("SELECT thread_id FROM threads WHERE expires_at <= ? LIMIT ?", now, _BATCH)
            )
            await asyncio.gather(*(db.write(self._expire_thread, row["thread_id"], now) for row in rows))
        if due["items"] <= now:
            await db.write(items.expire, now, 10 * _BATCH)
        if due["webhooks"] <= now and (room := _DELIVERIES - len(self._deliveries)):
            for hook in await db.write(webhooks.take_due, now, room):
                delivery = asyncio.create_task(webhooks.deliver(db, server.url_policy, hook))
                self._deliveries.add(delivery)
                delivery.add_done_callback(self._deliveries.discard)
        return min(due.values())

    def _expire_thread(self, tx: Tx, thread_id: str, now: float) -> None:
        thread = threads.find(tx, thread_id, lock=True)
        if thread is None or thread["expires_at"] is None or thread["expires_at"] > now:
            return
        if thread["status"] == "busy":
            tx.run("UPDATE threads SET expires_at = ? WHERE thread_id = ?", now + MAX_SLEEP_SECONDS, thread_id)
        elif thread["ttl_strategy"] == "delete":
            self._server.lifecycle.delete_thread(tx, thread)
        else:
            checkpoint_history.keep_latest(tx, thread_id, self._server.serde.channels_of)
            tx.run("UPDATE threads SET expires_at = NULL WHERE thread_id = ?", thread_id)


def _next_times(tx: Tx) -> dict[str, float]:
    def earliest(table: str, column: str) -> float:
        value = tx.all(f"SELECT min({column}) AS due FROM {table} WHERE {column} IS NOT NULL")[0]["due"]
        return math.inf if value is None else datetime.fromisoformat(value).timestamp() if table == "crons" else value

    columns = {"crons": "next_run_date", "threads": "expires_at", "items": "expires_at", "webhooks": "due_at"}
    return {table: earliest(table, column) for table, column in columns.items()}
