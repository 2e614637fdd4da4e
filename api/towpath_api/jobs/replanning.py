"""Plans a job for the inputs that it has once they are read: with members of archives, and files of folders."""

import asyncio
from collections.abc import Sequence

from towpath.models.job import JobError
from towpath.models.spec import JobSpec, PlannedTask
from towpath_api.errors import Invalid, TooManyTasks
from towpath_api.host.graph_info import GraphInfos
from towpath_api.jobs.file_openers import agents_of, runs_commands
from towpath_api.jobs.validation import validate_and_plan
from towpath_api.state import reading
from towpath_api.state.first_message import opening, warnings_of
from towpath_api.state.snapshot import JobSnapshot
from towpath_store.files.input_index import InputFile
from towpath_store.files.job_path import JobPath
from towpath_store.job_record import JobRequest
from towpath_store.reading.result import MEMBERS_SUFFIX


def expected_names(spec: JobSpec, names: Sequence[str]) -> list[str]:
    """The inputs that a plan is checked against at submission. What it names inside a container is checked later."""
    known = set(names)

    def comes_later(name: str) -> bool:
        container, inside, _ = name.partition(f"{MEMBERS_SUFFIX}/")
        return name.partition("/")[0] in spec.folders or bool(inside and container in known)

    named = (name for task in spec.tasks or [] for name in task.inputs or [])
    return sorted({*names, *spec.folders, *filter(comes_later, named)})


async def replan(
    snapshot: JobSnapshot, inputs: Sequence[InputFile], notes: Sequence[str], graph_infos: GraphInfos
) -> tuple[JobRequest, JobError | None]:
    """The job's request for these inputs, and the error that ends the job if it cannot go on with them."""
    warnings = [*notes, *await asyncio.to_thread(warnings_of, inputs)]
    request = snapshot.job_request.model_copy(update={"warnings": warnings})
    assert request.submitted is not None
    agents = await agents_of(request.spec, graph_infos)
    if reading.nothing_to_work_on(
        inputs,
        sees_images=snapshot.job.model is not None,
        runs_commands=any(map(runs_commands, agents)),
        own_tools=any(agent.own_tools for agent in agents),
    ):
        return request, reading.unreadable(warnings)
    names = sorted(JobPath.input_name(file.path) for file in inputs if not file.is_archive)
    tasks = request.submitted.tasks and await asyncio.to_thread(_with_members, request.submitted.tasks, inputs)
    wanted = request.submitted.model_copy(update={"tasks": tasks, "limits": snapshot.job.limits})
    try:
        spec, _ = await validate_and_plan(wanted, names, graph_infos)
    except TooManyTasks as problem:
        return request, JobError(code="budget_exceeded", message=problem.detail, limit="max_tasks")
    except Invalid as problem:
        return request, JobError(code="invalid_plan", message=problem.detail)
    return request.model_copy(update={"spec": spec, "opening": opening(spec, inputs, warnings, request.follows)}), None


def _with_members(tasks: Sequence[PlannedTask], inputs: Sequence[InputFile]) -> list[PlannedTask]:
    """A task that is given a message also gets its attachments, and one that is given an archive gets its files."""
    by_name = {JobPath.input_name(file.path): file for file in inputs}
    inside: dict[str, list[str]] = {}
    for name, file in sorted(by_name.items()):
        parts = name.split("/")
        container = JobPath.input_name(file.container) if file.container else parts[0] if len(parts) > 1 else ""
        inside.setdefault(container, []).append(name)

    def spread(name: str) -> list[str]:
        own = [] if (by_name[name].is_archive if name in by_name else name in inside) else [name]
        return [*own, *(each for member in inside.get(name, ()) for each in spread(member))]

    def share(task: PlannedTask) -> list[str] | None:
        return task.inputs and list(dict.fromkeys(each for name in task.inputs for each in spread(name)))

    return [task.model_copy(update={"inputs": share(task)}) for task in tasks]
