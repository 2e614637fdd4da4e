"""Paces the faults by the journal, so that they strike work in flight on a slow machine too."""

import time
from pathlib import Path

from bench.chaos.shape import STEPS, tasks_of

STEPS_A_JOB = sum(STEPS[worker] for worker, _ in tasks_of(0))
LONGEST_WAIT = 30


class Progress:
    def __init__(self, journal):
        self._journal = Path(journal)
        self._begun = 0

    def wait_for_work(self, jobs):
        """Returns once a step has begun since the last fault, and as many in all as that many jobs have."""
        deadline = time.monotonic() + LONGEST_WAIT
        wanted = max(self._begun + 1, jobs * STEPS_A_JOB)
        while (begun := self._journal.read_bytes().count(b"\n")) < wanted and time.monotonic() < deadline:
            time.sleep(0.1)
        self._begun = begun
