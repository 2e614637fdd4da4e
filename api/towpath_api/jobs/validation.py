"""Refuses a job that could not run, before anything is stored, and fills in its plan."""

import asyncio
from collections.abc import Sequence

from towpath.models.spec import JobSpec, Limits, PlannedTask
from towpath_api.errors import Invalid, TooManyTasks
from towpath_api.host.graph_info import GraphInfos
from towpath_api.jobs.map_validation import maps_of, with_checked_maps
from towpath_store.files.job_path import JobPath
from towpath_store.graph_info import CODER, GraphInfo, WorkerSpec
from towpath_store.map_request import MAP_WORKER
from towpath_store.pricing import has_price
from towpath_store.schemas import schema_flaw
from towpath_store.task_schema import schema_request, task_schema

FINDER = "finder"
FINDER_TASKS = 8
LONGEST_DESCRIPTION, LONGEST_ENDING = 200_000, 100_000
SET_A_MODEL = "Set TOWPATH_MODEL on the server, for example to anthropic:claude-sonnet-4-6."


async def validate_and_plan(spec: JobSpec, paths: Sequence[str], graph_infos: GraphInfos) -> tuple[JobSpec, str | None]:
    """Return the spec as it will run, without its file contents, and its model. `paths` names every input."""
    graph_info = await graph_infos.supervisor()
    if spec.model and not graph_info.any_model:
        if graph_info.model not in (spec.model, spec.model.partition(":")[2]):
            raise Invalid(
                "This project sets its own models, so a job cannot choose another. Leave `model` out.", "model"
            )
        spec = spec.model_copy(update={"model": None})
    model = spec.model or graph_info.model
    plan = _plan(spec, paths, graph_info, model)
    spec = spec.model_copy(update={"inputs": {}, "tasks": plan, "each": None})
    spec.synthesize = model is not None and not spec.map and (spec.synthesize or not plan)
    _check_plan(spec, paths, graph_info)
    spec = await with_checked_maps(spec, paths)
    if spec.output_schema is not None and (flaw := await schema_flaw(spec.output_schema)):
        raise Invalid(f"output_schema {flaw}", "output_schema")
    if spec.ask and not spec.synthesize:
        raise Invalid("`ask` lets the supervisor's model ask you, and no model supervises this job. Leave it out.")
    if spec.rubric and model is None:
        raise Invalid(f"A rubric is graded by a model, and none is set. {SET_A_MODEL}", "rubric")
    if spec.check:
        await _require_sandbox(graph_info, graph_infos)
    if spec.web:
        await _require_web(spec, graph_info, graph_infos)
    for name, each in (await _model_users(spec, graph_infos)).items():
        if not (spec.model or each.model):
            who = "A map" if name == MAP_WORKER else f"The worker {name!r}"
            raise Invalid(f"{who} needs a model, and none is set. {SET_A_MODEL}")
        if each.model_problem and not spec.model:
            raise Invalid(each.model_problem)
    await check_prices(spec, spec.limits, graph_infos)
    return spec, (spec.model or graph_info.map_model) if spec.map else model


async def _require_sandbox(supervisor: GraphInfo, graph_infos: GraphInfos) -> None:
    if not supervisor.sandbox:
        raise Invalid("`check` runs in a sandbox, and this server has none. Set TOWPATH_SANDBOX=bubblewrap.", "check")
    if any(worker.graph_id == CODER and not worker.url for worker in supervisor.workers):
        await graph_infos.of(CODER)  # which says what to add if the project lacks it


async def _require_web(spec: JobSpec, supervisor: GraphInfo, graph_infos: GraphInfos) -> None:
    if not supervisor.web_sites:
        why = "`web` fetches pages, and this server allows no site. Set TOWPATH_WEB_ALLOW, as to example.com,*.gov."
        raise Invalid(why, "web")
    users = await _model_users(spec, graph_infos)
    if not spec.synthesize and not any(each.web_sites for each in users.values() if each is not supervisor):
        why = "`web` gives agents a tool, and this job has no agent that could call it. It needs a model as its"
        raise Invalid(f"{why} supervisor, or a worker that has one. Or leave `web` out.", "web")


async def check_prices(spec: JobSpec, limits: Limits, graph_infos: GraphInfos) -> None:
    """A cost limit that could not be kept is refused."""
    if limits.max_cost_usd is None:
        return
    for graph_info in (await _model_users(spec, graph_infos, possible=True)).values():
        if (model := spec.model or graph_info.model) and not await asyncio.to_thread(has_price, model):
            why = f"max_cost_usd cannot be kept: no price is known for the model {model}. Use max_tokens."
            raise Invalid(why, "limits.max_cost_usd")


async def _model_users(spec: JobSpec, graph_infos: GraphInfos, *, possible: bool = False) -> dict[str, GraphInfo]:
    """The graphs on this host that are sure to call a model for this job or, with `possible`, that may."""
    supervisor = await graph_infos.supervisor()
    map_workers = {each.worker for _, each in maps_of(spec)}
    planned = {task.worker for task in spec.tasks or []} | map_workers
    users = {"supervisor": supervisor} if spec.synthesize or spec.rubric else {}
    if None in map_workers or (possible and spec.synthesize and supervisor.map_model):
        users[MAP_WORKER] = GraphInfo(model=supervisor.map_model, model_problem=supervisor.map_model_problem)
    for worker_spec in supervisor.workers:
        wanted = worker_spec.name in planned or (possible and spec.synthesize)
        if wanted and not worker_spec.url and (graph_info := await graph_infos.of(worker_spec.graph_id)):
            users[worker_spec.name] = graph_info
    return users


def _plan(spec: JobSpec, paths: Sequence[str], graph_info: GraphInfo, model: str | None) -> list[PlannedTask] | None:
    if spec.each is not None:
        _worker_spec(spec.each, graph_info)
        if not paths:
            raise Invalid("`each` makes one task for each input file, and the job has no input files.", "each")
        return [
            PlannedTask(worker=spec.each, description=_about(spec, path, len(paths)), inputs=[path]) for path in paths
        ]
    if spec.tasks or spec.map or model:
        return spec.tasks
    if all(worker_spec.name != FINDER for worker_spec in graph_info.workers):
        raise Invalid("This project's supervisor has no model, so a job must bring its own `tasks`.")
    if not paths:
        why = f"With no model set, a job can only search its input files, and this one has none. {SET_A_MODEL}"
        raise Invalid(why, "files")
    count = min(FINDER_TASKS, len(paths), spec.limits.max_tasks)
    shares = (paths[n * len(paths) // count : (n + 1) * len(paths) // count] for n in range(count))
    return [PlannedTask(worker=FINDER, description=spec.prompt, inputs=list(share)) for share in shares]


def _about(spec: JobSpec, path: str, tasks: int) -> str:
    """The finder's description is its query, so the file's name stays out of it."""
    if spec.each == FINDER:
        return spec.prompt
    ending = f"\n\nFile: {JobPath.model_input(path)}"
    if schema := task_schema(spec.output_schema, tasks):
        ending += f"\n\n{schema_request(schema)}"
    if len(ending) > LONGEST_ENDING:
        raise Invalid("The part of output_schema for each task is too large to be shown to it.")
    return spec.prompt[: LONGEST_DESCRIPTION - max(len(ending), 10_000)] + ending


def _worker_spec(name: str, graph_info: GraphInfo) -> WorkerSpec:
    for worker_spec in graph_info.workers:
        if worker_spec.name == name:
            return worker_spec
    known = ", ".join(worker_spec.name for worker_spec in graph_info.workers) or "none"
    raise Invalid(f"There is no worker named {name[:100]!r}. The workers are: {known}.")


def _check_plan(spec: JobSpec, paths: Sequence[str], graph_info: GraphInfo) -> None:
    tasks, inputs = spec.tasks or [], set(paths)
    if len(tasks) > spec.limits.max_tasks:
        why = f"The plan has {len(tasks)} tasks, and the limit max_tasks is {spec.limits.max_tasks}."
        raise TooManyTasks(why, "limits.max_tasks")
    for name in filter(None, [*(task.worker for task in tasks), *(each.worker for _, each in maps_of(spec))]):
        _worker_spec(name, graph_info)
    for number, task in enumerate(tasks, 1):
        if missing := next((path for path in task.inputs or [] if path not in inputs), None):
            raise Invalid(f"Task {number} names the input {missing!r}, which is not among the job's input files.")
