"""The feed of recent changes that lets a custom app react at once, with no polling."""

import asyncio
import secrets
import time
from collections import deque
from itertools import islice
from typing import Any

import orjson

from towpath_server.events.changes import Change
from towpath_server.events.waiting import wait_for_event

KEPT = 20_000


class Transitions:
    """A bounded buffer. A cursor is valid only for the buffer that gave it, so a restart shows as a gap."""

    def __init__(self, kept: int = KEPT) -> None:
        self.complete = True
        """False while changes of other processes are not arriving."""
        self.share = (0, 1)
        """This process's place among the API replicas, and their number, by which an app can divide its work."""
        self._changes: deque[Change] = deque(maxlen=kept)
        self._count = 0
        self._epoch = secrets.token_hex(4)
        self._followed = False
        self._polls: dict[asyncio.Event, str | None] = {}

    def record(self, change: Change) -> None:
        """Add a change. Nothing is kept until someone has asked for a cursor."""
        if self._followed and change.kind in ("run", "thread", "store"):
            self._changes.append(change)
            self._count += 1
            for wakeup, label in self._polls.items():
                if _concerns(change, label):
                    wakeup.set()

    def invalidate_cursors(self) -> None:
        """Make every cursor given so far report a gap."""
        self._epoch = secrets.token_hex(4)
        for wakeup in self._polls:
            wakeup.set()

    async def poll(self, cursor: str | None, seconds: float, label: str | None) -> dict[str, Any]:
        """The changes after `cursor`, waiting up to `seconds` for the first. Store puts only under `label`."""
        self._followed = True
        deadline = time.monotonic() + seconds
        page = self._page(cursor, label)
        if cursor is None:
            return page
        wakeup = asyncio.Event()
        self._polls[wakeup] = label
        try:
            while not (page["items"] or page["gap"]) and (left := deadline - time.monotonic()) > 0:
                await wait_for_event(wakeup, left)
                page = self._page(page["cursor"], label)
        finally:
            del self._polls[wakeup]
        return page

    def _page(self, cursor: str | None, label: str | None) -> dict[str, Any]:
        here = f"{self._epoch}-{self._count}"
        epoch, _, position = (cursor or here).partition("-")
        if epoch != self._epoch or not position.isdecimal() or int(position) > self._count:
            return {"cursor": here, "gap": True, "items": []}
        behind = self._count - int(position)
        newest_first = [_item(change) for change in islice(reversed(self._changes), behind) if _concerns(change, label)]
        return {"cursor": here, "gap": behind > len(self._changes), "items": newest_first[::-1]}


def _concerns(change: Change, label: str | None) -> bool:
    return change.kind != "store" or change.namespace[0] == label


def _item(change: Change) -> dict[str, Any]:
    if change.kind == "store":
        return {"kind": "store", "namespace": change.namespace, "key": change.key}
    item = {"kind": change.kind, "thread_id": change.thread_id, "status": change.status}
    return item | {"metadata": orjson.Fragment(change.metadata)} | ({"run_id": change.run_id} if change.run_id else {})
