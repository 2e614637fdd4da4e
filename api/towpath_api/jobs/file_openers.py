"""Which of a job's agents can work on a file that gave no text: with commands, or with the project's own code."""

from collections.abc import Iterable
from contextlib import suppress

from towpath.models.spec import JobSpec
from towpath_api.errors import Invalid
from towpath_api.host.graph_info import GraphInfos
from towpath_api.jobs.map_validation import maps_of
from towpath_api.jobs.validation import FINDER
from towpath_store.graph_info import GraphInfo, WorkerSpec

COMMAND_TOOL = "execute"
PLAIN_GRAPH = GraphInfo(own_tools=True)


async def agents_of(spec: JobSpec, graph_infos: GraphInfos) -> list[GraphInfo]:
    """Every agent that the job may use and that reaches its files."""
    supervisor = await graph_infos.supervisor()
    return [*([supervisor] if spec.synthesize else []), *await _below(_workers_of(spec, supervisor), graph_infos)]


async def opening_workers(spec: JobSpec, graph_infos: GraphInfos) -> list[str]:
    """The names of the job's workers that can open any file."""
    found = []
    for worker in _workers_of(spec, await graph_infos.supervisor()):
        if any(agent.own_tools or runs_commands(agent) for agent in await _below([worker], graph_infos)):
            found.append(worker.name)
    return found


def runs_commands(agent: GraphInfo) -> bool:
    return COMMAND_TOOL in agent.tools


def _workers_of(spec: JobSpec, supervisor: GraphInfo) -> list[WorkerSpec]:
    planned = {task.worker for task in spec.tasks or []} | {each.worker for _, each in maps_of(spec)}
    return [worker for worker in supervisor.workers if worker.name in planned or not planned]


async def _below(workers: Iterable[WorkerSpec], graph_infos: GraphInfos) -> list[GraphInfo]:
    """These workers and theirs. The finder and remote workers get only texts."""
    found: dict[str, GraphInfo] = {}
    waiting = list(workers)
    while waiting:
        worker = waiting.pop()
        if not worker.url and worker.graph_id not in (FINDER, *found):
            with suppress(Invalid):  # it fails when it is given a task
                agent = found[worker.graph_id] = await graph_infos.of(worker.graph_id) or PLAIN_GRAPH
                waiting += agent.workers
    return list(found.values())
