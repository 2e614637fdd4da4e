"""Creates the tasks of a job that brings its own plan."""

from collections.abc import Sequence

from towpath.models.job import JobError
from towpath_api.state.commands import stop_at_max_tasks
from towpath_api.state.snapshot import JobSnapshot, JobUpdate
from towpath_api.state.transitions import request_run, stop
from towpath_store.commands import planned_task_id
from towpath_store.graph_info import WorkerSpec
from towpath_store.map_request import MapRequest, map_worker
from towpath_store.task_record import TaskRecord


def lacks_planned_tasks(snapshot: JobSnapshot) -> bool:
    """Whether tasks of the plan are due and do not exist. They are due once the supervisor has left the queue."""
    job, plan = snapshot.job, snapshot.job_request.spec.tasks or []
    return job.supervisor.phase in ("running", "parked") and snapshot.index.children[job.id] < len(plan)


def create_planned_tasks(update: JobUpdate, workers: Sequence[WorkerSpec]) -> None:
    """Their ids follow from their places in the plan, so after a crash only the missing ones are created."""
    job, by_name = update.job, {worker.name: worker for worker in workers}
    plan = update.base.job_request.spec.tasks or []
    if unknown := next((task.worker for task in plan if task.worker and task.worker not in by_name), None):
        error = JobError(code="unknown_worker", message=f"The worker {unknown!r} no longer exists.")
        stop(update, job.supervisor, "failed", error)
        return
    if len(plan) > job.limits.max_tasks:  # a retry has lowered the limit
        stop_at_max_tasks(update)
        return
    ids = {task.id: planned_task_id(job.id, index) for index, task in enumerate(plan) if task.id}
    tables: dict[str | None, str] = {task.id: ids[task.id] for task in plan if task.id and task.map}
    for index, task in enumerate(plan):
        if (task_id := planned_task_id(job.id, index)) not in update.tasks:
            worker = map_worker(job.supervisor.graph_id) if task.map else by_name[task.worker]
            record = TaskRecord(
                id=task_id,
                parent=job.id,
                index=index,
                worker=worker.name,
                graph_id=worker.graph_id,
                url=worker.url,
                update_strategy=worker.update_strategy,
                plan_id=task.id,
                needs={ids[name]: name for name in task.needs},
                awaits_needs=bool(task.needs),
                description=task.description,
                inputs=task.inputs,
                map=task.map and MapRequest(prompt=task.description, spec=task.map, table_of=tables.get(task.map.rows)),
            )
            request_run(update, record, "start")
