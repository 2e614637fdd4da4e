"""Once a second, each process records a heartbeat, lists the live members, and takes over the runs of dead ones."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Collection
from typing import NamedTuple

from towpath_server.backends.cluster import takeover
from towpath_server.backends.cluster.bus import Bus
from towpath_server.db import Database, Tx
from towpath_server.errors import Unavailable
from towpath_server.events.changes import Change
from towpath_server.events.signals import Signals
from towpath_server.execution.crash_reports import CrashReports
from towpath_server.runs.lifecycle import Lifecycle
from towpath_server.runs.processes import Load, Process
from towpath_server.settings import ServerSettings

logger = logging.getLogger(__name__)
HEARTBEATS_PER_LEASE = 6
_LEASES_BETWEEN_AUDITS = 5


class ClusterMember(NamedTuple):
    api: bool
    graphs: tuple[str, ...] | None
    """What it executes. None is everything."""


class Membership:
    """It has a connection of its own, so that it never waits behind the stuck transactions that it must end."""

    def __init__(
        self,
        db: Database,
        bus: Bus,
        signals: Signals,
        lifecycle: Lifecycle,
        reports: CrashReports,
        settings: ServerSettings,
    ) -> None:
        self._db, self._bus, self._signals, self._lifecycle = db, bus, signals, lifecycle
        self._reports = reports
        self._lease = settings.lease_seconds
        self._me = ClusterMember(not settings.runner_only, (settings.graphs or None) if settings.runner else ())
        self._members: dict[str, ClusterMember] = {}
        self._settings = settings
        self._loads: dict[str, Load] = {}
        bus.handlers["load"] = lambda message: self._loads.update({message[0]: Load(*message[1:])})
        self._unclaimed_since: dict[int, float] = {}
        self._take_over_from = time.monotonic() + self._lease / 2
        self._audit_at = 0.0

    def serves(self, graph_id: str) -> bool:
        """Whether a live runner takes runs of this graph."""
        return any(graphs is None or graph_id in graphs for _, graphs in self._members.values())

    def processes(self) -> list[Process]:
        """The live members. Their loads come over the bus, so those may be missing."""
        heard = {name for name, at in self._bus.last_heard.items() if time.monotonic() - at < self._lease}
        loads = {name: load for name, load in self._loads.items() if name in heard or name == self._bus.id}
        return [Process(*member, loads.get(name)) for name, member in sorted(self._members.items())]

    async def run(self, attempts: Collection[tuple[str, str]]) -> None:
        """Repeat until cancelled. `attempts` are the (run id, token) pairs that this process is executing."""
        last_heartbeat, failing = time.monotonic(), False
        while True:
            try:
                await self.heartbeat()
                self._loads[self._bus.id] = load = Load.here(self._settings, len(attempts))
                self._bus.send("load", [self._bus.id, *load])
                if time.monotonic() - last_heartbeat > self._lease / 2:
                    # The others may have been cut off as this process was, and need time to record a heartbeat.
                    self._take_over_from = time.monotonic() + self._lease
                    self._signals.resync()
                last_heartbeat, failing = time.monotonic(), False
                await self._stop_stale(list(attempts))
                await self._db.read_small(takeover.end_stuck_sessions, self._lease * 2 / 3)
                if last_heartbeat >= self._take_over_from:
                    await self._take_over(last_heartbeat)
            except Exception as error:
                if not failing:
                    logger.warning("Cannot watch over the cluster for now: %s", error)
                failing = True
            await asyncio.sleep(self._lease / HEARTBEATS_PER_LEASE)

    async def heartbeat(self) -> None:
        """The feed of transitions is complete only while every member that Postgres knows is heard through Redis."""
        feed, heard = self._signals.transitions, self._bus.last_heard
        before = set(self._members.values()), feed.share
        self._members, now = await self._db.read_small(self._record_heartbeat), time.monotonic()
        replicas = sorted(name for name, member in self._members.items() if member.api)
        feed.share = (replicas.index(self._bus.id), len(replicas)) if self._bus.id in replicas else (0, 1)
        silent = {member for member in self._members if now - heard.setdefault(member, now) > self._lease / 2}
        feed.complete = not silent
        for member in [each for each in heard if each not in self._members and now - heard[each] > self._lease]:
            self._bus.forget(member)
            self._loads.pop(member, None)
        if silent or before != (set(self._members.values()), feed.share):
            self._signals.resync()

    async def leave(self) -> None:
        """Remove this process from the members, so that nobody waits for its lease to end."""
        if await self._bus.flush():
            with contextlib.suppress(Unavailable):
                await self._db.read_small(lambda tx: tx.run("DELETE FROM members WHERE id = ?", self._bus.id))

    def _record_heartbeat(self, tx: Tx) -> dict[str, ClusterMember]:
        api, graphs = self._me
        tx.run(
            "INSERT INTO members VALUES (?, now(), ?, ?) ON CONFLICT (id) DO UPDATE SET seen_at = now()",
            *(self._bus.id, api, None if graphs is None else list(graphs)),
        )
        rows = tx.all("SELECT * FROM members WHERE seen_at > now() - make_interval(secs => ?)", self._lease)
        return {
            row["id"]: ClusterMember(row["api"], None if row["graphs"] is None else tuple(row["graphs"]))
            for row in rows
        }

    async def _stop_stale(self, attempts: list[tuple[str, str]]) -> None:
        """A cancel or a takeover reaches a long step this way if its signal is lost."""
        if attempts:
            for run_id in await self._db.read_small(takeover.to_stop, attempts):
                self._signals.deliver(Change("stop", run_id=run_id))

    async def _take_over(self, now: float) -> None:
        jobs = await self._db.read_small(takeover.stalled_jobs, self._lease)
        if time.monotonic() - now > self._lease / 2:  # Postgres or this process stalled, so live members may look dead.
            return
        since = self._unclaimed_since = {job["id"]: self._unclaimed_since.get(job["id"], now) for job in jobs}
        lapsed = [job["id"] for job in jobs if job["dead"] or now - since[job["id"]] > self._lease]
        if lapsed:
            blame = await asyncio.to_thread(self._reports.read)
            if count := await self._db.write(takeover.take_back, self._lifecycle, lapsed, blame, self._db.now()):
                logger.warning("Took %d runs over from a runner that does not answer", count)
        if now >= self._audit_at:
            self._audit_at = now + _LEASES_BETWEEN_AUDITS * self._lease
            await self._db.write(takeover.requeue_unqueued, self._lifecycle, self._db.now())
            await self._db.read_small(
                lambda tx: tx.run("DELETE FROM members WHERE seen_at < now() - interval '1 hour'")
            )
