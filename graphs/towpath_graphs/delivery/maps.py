"""The nodes that run a map and its batches.

They are part of the supervisor's graph, so that a project needs no other graph in its langgraph.json. A thread that
runs either goes to its node from the start, past the agent and all of its middleware.
"""

from collections.abc import Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langgraph.graph import END
from langgraph.runtime import Runtime
from langgraph.types import Command

from towpath.models.job import JobError
from towpath.models.result import Check, Result
from towpath.models.table import RowCounts
from towpath_graphs.delivery.checks.review import Review
from towpath_graphs.provider.endpoints import endpoint_of
from towpath_graphs.runtime.context import RunContext, current_run
from towpath_graphs.tables import assemble
from towpath_graphs.tables.batch import run_batch
from towpath_graphs.tables.launches import start_batches
from towpath_graphs.tables.prepare import prepare, take_mended_rows
from towpath_graphs.tables.worker_items import WorkerItems
from towpath_graphs.tasks.middleware import park, supervisor_run
from towpath_graphs.tasks.state import SupervisorState, Tasks
from towpath_graphs.tasks.updates import JobUpdates, read_task_records, read_updates
from towpath_store.graph_info import WorkerSpec
from towpath_store.map_request import ROWS_FAILED, MapRequest
from towpath_store.needs import results_of
from towpath_store.tables.map_store import MapStore
from towpath_store.tables.records import Manifest
from towpath_store.task_record import Park

MAP, BATCH, DELIVERY = "map", "batch", "Delivery.after_agent"
"""Node names, which are stored format."""


class Maps:
    """`model` answers the items."""

    def __init__(self, model: BaseChatModel, workers: Sequence[WorkerSpec], review: Review) -> None:
        self._model, self._review = model, review
        self._endpoint = endpoint_of(model, {})
        self._workers = {worker.name: worker for worker in workers}

    async def first_node(self) -> str | None:
        """None for a thread that runs the agent."""
        if (run := await current_run()) is None:
            return None
        return BATCH if run.record.batch else MAP if await _request_of(run) else None

    async def batch(self, state: SupervisorState) -> Command[Any]:
        """A batch in which a row has failed ends as failed, so that a retry of the job finds it."""
        run = await supervisor_run()
        assert run.record.batch is not None
        answers = await run_batch(run, run.record.batch, self._model)
        if failed := [answer.error for answer in answers if answer.error]:
            return _failed(ROWS_FAILED, f"{len(failed):,} of its {len(answers):,} rows failed. The first: {failed[0]}")
        return _succeeded(Result(text=f"{len(answers):,} of {len(answers):,} rows done."), [], END)

    async def map(self, state: SupervisorState, runtime: Runtime[Any]) -> Command[Any]:
        """Read the items, start their tasks, park until those have ended, and write the table."""
        run = await supervisor_run()
        store, request = MapStore(run.store, run.job_key, run.record.id), await _request_of(run)
        assert request is not None
        if (name := request.spec.worker) and name not in self._workers:
            return _failed("unknown_worker", f"The worker {name!r} no longer exists.")
        try:
            manifest = await store.manifest() or await prepare(
                run, store, request, self._answered_by(request), await _context(run, request)
            )
        except ValueError as error:
            return _failed("invalid_map", str(error))
        if run.report.rows is None:
            run.report.rows = RowCounts(total=manifest.total, done=manifest.reused, reused=manifest.reused)
            await run.save_report()
        items = WorkerItems(run, store, manifest, self._workers[name]) if name else None
        updates = await _wait(run, state, until_settled=items is None)
        started = await items.take(updates.outcomes, updates.tasks) if items else Tasks()
        if not (started or updates.any_open):
            if request.table_of:
                await take_mended_rows(run, store, manifest)
            started = await (
                items.start(updates.tasks) if items else start_batches(run, store, manifest, updates.tasks)
            )
        heard = {"job_seen": updates.seen, "async_tasks": updates.changed | started}
        if started or updates.any_open:
            return Command(update=heard, goto=MAP)
        ending = await self._finish(run, store, manifest, runtime)
        return Command(update=heard | dict(ending.update or {}), goto=ending.goto)

    def _answered_by(self, request: MapRequest) -> str:
        return f"{self._endpoint.key} {request.spec.worker or ''}"

    async def _finish(
        self, run: RunContext, store: MapStore, manifest: Manifest, runtime: Runtime[Any]
    ) -> Command[Any]:
        tasks = {record.id: record for record in await read_task_records(run)}
        if any(record.open or record.stopped for record in tasks.values()):  # since the updates were read
            return Command(goto=MAP)
        written = await assemble.write_table(run, store, manifest, tasks)
        if manifest.request.spec.worker:
            run.report.rows = written.counts
        if manifest.request.spec.sample:
            slots = (await run.job()).limits.max_parallel
            run.report.estimate = await assemble.estimate(store, manifest, *self._endpoint[1:], slots)
        await run.save_report()
        if not written.counts.done:
            [(error, _)] = written.errors.most_common(1)
            return _failed("task_failed", f"No row succeeded. {error}")
        result, files = assemble.result_of(manifest, written), run.job_store.files
        checks = [await assemble.check_table(files, run.folder, manifest)]
        if spec := await run.spec():
            checks += await self._review.run(result, spec, files, runtime)
        if problems := [f"{check.name}: {problem}" for check in checks for problem in check.problems]:
            return _failed("verification_failed", "The result was refused. " + " ".join(problems)[:2000])
        result.verdict = "passed"
        if run.is_supervisor:
            return _succeeded(result, checks, DELIVERY)
        # Rows that have an answer are not asked again, even if a retry has changed what they were given.
        partial = bool(written.counts.failed) or manifest.context != await _context(run, manifest.request)
        return _succeeded(result.model_copy(update={"data": None}), checks, END, partial=partial)


async def _request_of(run: RunContext) -> MapRequest | None:
    spec = await run.spec()
    return MapRequest(prompt=spec.prompt, spec=spec.map) if spec and spec.map else run.record.map


async def _context(run: RunContext, request: MapRequest) -> str:
    """The results of the tasks that a map needs, but for the one whose table it reads."""
    found = [await run.job_store.task(need) for need in run.record.needs if need != request.table_of]
    needs = [need for need in found if need]
    return await results_of(run.job_store.files, needs, folders=False) if needs else ""


async def _wait(run: RunContext, state: SupervisorState, *, until_settled: bool) -> JobUpdates:
    while True:
        updates = await read_updates(run, state)
        if not updates.any_open:
            return await read_updates(run, state, every_task=True)
        if updates.outcomes and not until_settled:
            return updates
        park(Park(seen=updates.seen, until="settled" if until_settled else "news"))


def _succeeded(result: Result, checks: list[Check], goto: str, *, partial: bool = False) -> Command[Any]:
    verdicts = [check.model_dump() for check in checks]
    update = {"job_result": result.model_dump(), "job_checks": verdicts, "job_error": None, "job_partial": partial}
    return Command(update=update | {"messages": [AIMessage(result.text)]}, goto=goto)


def _failed(code: str, message: str) -> Command[Any]:
    return Command(
        update={"job_result": None, "job_error": JobError(code=code, message=message).model_dump()}, goto=END
    )
