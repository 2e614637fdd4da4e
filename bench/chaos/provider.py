"""The scripted model behind a real endpoint, which can be out of service."""

import contextlib
import time

from bench.chaos.shape import STEPS
from bench.script import supervise, work
from tests.support.model import Reply, refuse, scripted_model, text_of

HANG_UP = "a dropped connection"
OUTAGES = (500, 503, 529, 429, HANG_UP)
LONGEST_OUTAGE = 12


class Provider:
    def __init__(self, env):
        self.env = env
        self.refused = 0
        self._outage, self._seconds, self._until = None, 0, 0

    def fail(self, chance):
        """An outage begins with the next call. It ends by itself, so the next faults may come during it."""
        self._outage, self._seconds = chance.choice(OUTAGES), chance.uniform(2, LONGEST_OUTAGE)
        return "provider outage"

    def answer(self, body, *_):
        if seconds := self._seconds:
            self._seconds, self._until = 0, time.monotonic() + seconds
        if time.monotonic() < self._until:
            self.refused += 1
            if self._outage == HANG_UP:
                raise ConnectionResetError
            return refuse(self._outage, "The service is not available. Try again later.")
        conversation = [(message["role"], text_of(message)) for message in body["messages"]]
        supervises = any(tool["function"]["name"] == "start_async_task" for tool in body.get("tools", []))
        return Reply(*(supervise(conversation) if supervises else work(conversation, STEPS["agent"])))


@contextlib.contextmanager
def provider():
    with scripted_model() as model:
        made = Provider(model.env)
        model.answer = made.answer  # its own scripts keep every request, and are searched one by one
        yield made
