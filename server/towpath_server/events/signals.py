"""Waking whoever in this process waits for a change."""

import asyncio
import contextlib
from collections.abc import Callable, Iterator

from towpath_server.events.changes import Change
from towpath_server.events.transitions import Transitions


class Signals:
    """A signal only says "look again": the one who wakes reads the database."""

    def __init__(self) -> None:
        self.transitions = Transitions()
        self.on_commit: list[Callable[[Change], None]] = []
        """Called with the changes that this process committed. A cluster forwards them from here."""
        self.on_change: list[Callable[[Change], None]] = [self.transitions.record]
        """Called with every change, whoever committed it."""
        self.on_doubt: list[Callable[[], None]] = []
        self._bells: dict[str, set[asyncio.Event]] = {}

    def announce(self, change: Change) -> None:
        """Pass on a change that this process committed."""
        for listener in self.on_commit:
            listener(change)
        self.deliver(change)

    def deliver(self, change: Change) -> None:
        """Pass on a change from any process."""
        if change.kind == "stop" or change.ends_run:
            for wakeup in self._bells.get(change.run_id, ()):
                wakeup.set()
        for listener in self.on_change:
            listener(change)

    def maybe_missed(self) -> None:
        """This process may have committed a change without announcing it."""
        for listener in self.on_doubt:
            listener()
        self.resync()

    def resync(self) -> None:
        """Changes may have been missed: have everyone look again."""
        self.transitions.break_off()
        self.deliver(Change("timer"))
        for bells in self._bells.values():
            for wakeup in bells:
                wakeup.set()

    @contextlib.contextmanager
    def watch(self, run_id: str) -> Iterator[asyncio.Event]:
        """An event that is set when the run ends or is asked to stop."""
        wakeup = asyncio.Event()
        bells = self._bells.setdefault(run_id, set())
        bells.add(wakeup)
        try:
            yield wakeup
        finally:
            bells.discard(wakeup)
            if not bells:
                del self._bells[run_id]
