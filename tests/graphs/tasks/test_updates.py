"""What a supervisor learns from its job's record."""

import pytest

from tests.support.stored_job import StoredJob
from towpath.models.job import JobError
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.tasks.state import known_outcomes, launched
from towpath_graphs.tasks.updates import read_updates
from towpath_store.job_record import JobRecord
from towpath_store.namespaces import JobItem, Part
from towpath_store.task_record import STOPPED, TaskRecord
from towpath_store.telemetry import RunReport

pytestmark = pytest.mark.unit


async def context_with_a_task(**fields):
    job = await StoredJob().open({})
    head = JobRecord.model_validate(await job.kv.get(job.job_key.part(Part.JOB), JobItem.RECORD))
    head.revision, head.progress.total = 7, 1
    entry = TaskRecord(id="t", parent=job.id, worker="w", graph_id="w", description="Look.", turn=1, stamp=5, **fields)
    await job.kv.put(job.job_key.part(Part.JOB), JobItem.RECORD, head.model_dump(mode="json"))
    await job.kv.put(job.job_key.part(Part.TASKS), entry.id, entry.model_dump(mode="json"))
    return RunContext(job.kv, job.job_key, head.supervisor, "order", RunReport()), entry


@pytest.mark.parametrize(("seen", "every_task"), [(4, False), (7, True)])
async def test_a_task_that_the_state_has_lost_is_tracked_again_and_heard(seen, every_task):
    context, entry = await context_with_a_task(phase="succeeded", result="Found.")
    updates = await read_updates(context, {"job_seen": seen}, every_task=every_task)
    assert (updates.outcomes, known_outcomes(updates.changed)) == ([entry], {"t": entry.outcome_key})


async def test_a_task_that_was_stopped_with_its_job_is_no_outcome():
    context, entry = await context_with_a_task(
        phase="cancelled", error=JobError(code=STOPPED, message="The job ended.")
    )
    updates = await read_updates(context, {"async_tasks": {"t": launched(entry.id, entry.worker, entry.description)}})
    assert (updates.outcomes, updates.any_open) == ([], True)
