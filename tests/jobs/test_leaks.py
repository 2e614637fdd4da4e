"""Finished jobs leave nothing of their runs in memory."""

import pytest

from tests.support.model import say

JOBS = 8


@pytest.mark.embedded
def test_no_run_context_outlives_its_run(jobs, model):
    def contexts():
        return int(jobs.finished(jobs.plan("count RunContext"))["result"]["text"])

    before, worker = contexts(), model.script(say("Done."))
    for job in [jobs.plan(worker.marker, worker="researcher") for _ in range(JOBS)]:
        jobs.finished(job)
    assert contexts() < before + JOBS  # each job took three or more
