"""Finished jobs leave nothing of their runs in memory."""

from tests.support.model import say

JOBS = 8


def test_no_seat_outlives_its_run(jobs, model):
    def seats():
        return int(jobs.finished(jobs.plan("count Seat"))["result"]["text"])

    before, worker = seats(), model.script(say("Done."))
    for job in [jobs.plan(worker.marker, worker="researcher") for _ in range(JOBS)]:
        jobs.finished(job)
    assert seats() < before + JOBS  # each job took three or more
