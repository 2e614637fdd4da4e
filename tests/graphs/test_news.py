"""What a supervisor learns from its job's record."""

import pytest

from tests.support.seats import StoredJob
from towpath.job import JobError
from towpath.records.book import HEAD, JOB, STOPPED, TASKS, Entry, Head
from towpath.records.reports import Meter
from towpath_graphs.news import read_news
from towpath_graphs.seat import Seat
from towpath_graphs.state import known_outcomes, launched


async def seat_with_a_task(**fields):
    job = await StoredJob().open({})
    head = Head.model_validate(await job.shelf.get(job.space.part(JOB), HEAD))
    head.revision, head.progress.total = 7, 1
    entry = Entry(id="t", parent=job.id, worker="w", graph_id="w", description="Look.", turn=1, stamp=5, **fields)
    await job.shelf.put(job.space.part(JOB), HEAD, head.model_dump(mode="json"))
    await job.shelf.put(job.space.part(TASKS), entry.id, entry.model_dump(mode="json"))
    return Seat(job.shelf, job.space, head.supervisor, "order", Meter()), entry


@pytest.mark.parametrize(("seen", "every_task"), [(4, False), (7, True)])
async def test_a_task_that_the_state_has_lost_is_tracked_again_and_heard(seen, every_task):
    seat, entry = await seat_with_a_task(phase="succeeded", result="Found.")
    news = await read_news(seat, {"job_seen": seen}, every_task=every_task)
    assert (news.outcomes, known_outcomes(news.changed)) == ([entry], {"t": entry.outcome_key})


async def test_a_task_that_was_stopped_with_its_job_is_no_outcome():
    seat, entry = await seat_with_a_task(phase="cancelled", error=JobError(code=STOPPED, message="The job ended."))
    news = await read_news(seat, {"async_tasks": {"t": launched(entry)}})
    assert (news.outcomes, news.any_open) == ([], True)
