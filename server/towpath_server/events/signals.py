"""Wakes the tasks of this process that wait for a change."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from towpath_server.events.changes import Change
from towpath_server.events.transitions import Transitions


class Signals:
    """A signal carries no state that a waiter relies on: it reads the database when it wakes."""

    def __init__(self) -> None:
        self.transitions = Transitions()
        self.on_commit: list[Callable[[Change], None]] = []
        """Called with the changes that this process committed. A cluster forwards them from here."""
        self.on_change: list[Callable[[Change], None]] = [self.transitions.record]
        """Called with every change, whoever committed it."""
        self.on_maybe_missed: list[Callable[[], None]] = []
        self._wakeups: dict[str, set[asyncio.Event]] = {}

    def announce(self, change: Change) -> None:
        """Pass on a change that this process committed."""
        for listener in self.on_commit:
            listener(change)
        self.deliver(change)

    def deliver(self, change: Change) -> None:
        """Pass on a change from any process."""
        if change.kind == "stop" or change.ends_run:
            for wakeup in self._wakeups.get(change.run_id, ()):
                wakeup.set()
        for listener in self.on_change:
            listener(change)

    def maybe_missed(self) -> None:
        """This process may have committed a change without announcing it."""
        for listener in self.on_maybe_missed:
            listener()
        self.resync()

    def resync(self) -> None:
        """Changes may have been missed: make every waiter read the database again."""
        self.transitions.invalidate_cursors()
        self.deliver(Change("timer"))
        for wakeups in self._wakeups.values():
            for wakeup in wakeups:
                wakeup.set()

    @contextlib.contextmanager
    def watch(self, run_id: str) -> Iterator[asyncio.Event]:
        """An event that is set when the run ends or is asked to stop."""
        wakeup = asyncio.Event()
        wakeups = self._wakeups.setdefault(run_id, set())
        wakeups.add(wakeup)
        try:
            yield wakeup
        finally:
            wakeups.discard(wakeup)
            if not wakeups:
                del self._wakeups[run_id]
