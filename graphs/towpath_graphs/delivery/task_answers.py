"""Sends a task of `each` back when its result does not fit its part of the job's output schema."""

from towpath.models.spec import JobSpec
from towpath_graphs.delivery.candidates import parsed_json
from towpath_graphs.runtime.context import RunContext
from towpath_graphs.tables import wording
from towpath_graphs.tables.launches import send_back
from towpath_graphs.tables.worker_items import may_ask_again, whole_result
from towpath_graphs.tasks.state import Tasks
from towpath_graphs.tasks.updates import JobUpdates, read_task_records
from towpath_store.schemas import Checker
from towpath_store.task_schema import task_schema, was_asked_for_json

MOST_PROBLEMS = 10


async def send_back_misfits(run: RunContext, spec: JobSpec, updates: JobUpdates) -> Tasks:
    """Once no task is open. It returns the tasks that were sent back."""
    if updates.any_open or not spec.tasks or not was_asked_for_json(spec.tasks[0].description):
        return {}
    if (schema := task_schema(spec.output_schema, len(spec.tasks))) is None:
        return {}
    checker, again = Checker(schema, dates=False), Tasks()
    for record in await read_task_records(run):
        if record.phase == "succeeded" and was_asked_for_json(record.description) and may_ask_again(run, record):
            text = await whole_result(run, record)
            if misfits := await checker.misfits(parsed_json(text, text), MOST_PROBLEMS):
                problems = [f"${each.place}: {each.message}" for each in misfits]
                again |= await send_back(run, updates.tasks[record.id], wording.refusal(problems))
    return again
