"""Cancels and creates a thread's runs, as its task record asks. Doing it twice is the same as doing it once."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError, NotFoundError
from langgraph_sdk.schema import Run, RunStatus

from towpath_api.errors import Problem, Unavailable
from towpath_api.host import thread_metadata
from towpath_api.host.messages import messages_in
from towpath_api.host.state_files import inputs_for, share_of
from towpath_api.reconciler.containment import PASSING
from towpath_api.reconciler.observe import has_result, interrupts_of
from towpath_api.state.first_message import not_read, warnings_of
from towpath_api.state.observations import DispatchAck, ThreadObservation
from towpath_api.state.snapshot import JobSnapshot
from towpath_api.state.task import park_in
from towpath_store.files.job_files import JobFiles
from towpath_store.gate_result import ABANDON
from towpath_store.graph_info import how_to_add
from towpath_store.needs import results_of
from towpath_store.redaction import redact
from towpath_store.run_credentials import CONFIG_KEY, RunCredentials
from towpath_store.task_record import RunRequest, TaskRecord
from towpath_store.telemetry import RunFailure

RECENT_RUNS = 20
LIVE: tuple[RunStatus, ...] = ("pending", "running")
GO_ON = "The last attempt did not deliver a result, and the user has asked for another. Go on, and deliver one."


def needs_dispatch(record: TaskRecord) -> bool:
    """Whether the task record asks anything of its host now."""
    return record.cancel_requested or (record.phase == "running" and bool(record.run_requests))


@dataclass(frozen=True)
class RunDispatcher:
    """Dispatches the runs of one job on one host."""

    client: LangGraphClient
    snapshot: JobSnapshot
    files: JobFiles
    idempotent_runs: bool = False

    async def run(self, record: TaskRecord) -> DispatchAck | ThreadObservation:
        """Return what was done, or the host's refusal. A temporary error is raised."""
        if record.cancel_requested:
            await self._cancel_runs(record)
        run_requests, run_id = record.run_requests if record.phase == "running" else [], None
        try:
            for run_request in run_requests:
                run_id = (await self._ensure(record, run_request))["run_id"]
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if status in PASSING or status > 500 or (status == 500 and record.url):
                raise
            where = record.url or "this host"
            cause = f"{where} refused to run the graph {record.graph_id!r} ({status}): {error}"
            if status in (404, 422) and not record.url:
                cause = f"{cause.rstrip('.')}. Does the project lack it? {how_to_add(record.graph_id)}"
            return _refused(record, cause, "counted" if status == 500 else "never")
        except Problem as problem:
            if isinstance(problem, Unavailable):
                raise
            return _refused(record, problem.detail)
        return DispatchAck(record.id, record.generation, tuple(run_request.key for run_request in run_requests), run_id)

    async def _cancel_runs(self, record: TaskRecord) -> None:
        wanted = {run_request.key for run_request in record.run_requests}  # a retry can follow a stop at once
        with suppress(NotFoundError):
            going = [run for run in await self._live_runs(record) if _key_of(run) not in wanted]
            for run in going:
                with suppress(NotFoundError, ConflictError):  # it has just ended
                    await self.client.runs.cancel(record.id, run["run_id"])
            if record.url and not wanted:
                await self._abandon(record)

    async def _live_runs(self, record: TaskRecord) -> list[Run]:
        runs = await self.client.runs.list(record.id, limit=RECENT_RUNS)
        if len(runs) == RECENT_RUNS:  # the host lists by time, so a clock that was behind can hide a live run
            runs = [run for each in LIVE for run in await self.client.runs.list(record.id, limit=100, status=each)]
        return list({run["run_id"]: run for run in runs if run["status"] in LIVE}.values())

    async def _abandon(self, record: TaskRecord) -> None:
        """A supervisor on another host waits without a run, and has tasks of its own there."""
        thread = await self.client.threads.get(record.id)
        if thread["status"] == "busy":
            raise httpx.HTTPError("The thread has not stopped yet.")
        if parks := {each["id"]: ABANDON for each in interrupts_of(thread) if park_in(each)}:
            await self.client.runs.create(
                record.id, record.graph_id, command={"resume": parks}, multitask_strategy="reject"
            )

    async def _ensure(self, record: TaskRecord, run_request: RunRequest) -> Run:
        if run_request.kind != "resume" and (record.parent is not None or run_request.kind == "continue"):
            await self._ensure_thread(record)
        if not self.idempotent_runs:
            for run in await self.client.runs.list(record.id, limit=RECENT_RUNS):
                if run_request.kind == "start" or _key_of(run) == run_request.key:
                    return run
        job = self.snapshot.job
        given = RunCredentials(
            **self.snapshot.job_key._asdict(), run_secret=job.run_secret, order=run_request.key, model=job.chosen_model
        )
        strategy = record.update_strategy if run_request.kind == "message" and run_request.payload else "enqueue"
        arguments = await self._arguments(record, run_request)
        if (record.parent is not None or record.updates) and (new := arguments.get("input")):
            new["messages"] = [
                m | {"id": m.get("id") or f"{run_request.key}:{n}"} for n, m in enumerate(new["messages"])
            ]
            if strategy == "interrupt":
                unread = await self._unread(record)
                arguments["input"] = unread | new | {"messages": unread["messages"] + new["messages"]}
        return await self.client.runs.create(
            record.id,
            record.graph_id,
            config=None if record.url else {"configurable": {CONFIG_KEY: given.model_dump()}},
            metadata={thread_metadata.RUN_REQUEST: run_request.key}
            | ({} if record.url else {"log_fields": {"job_id": self.snapshot.job.id}}),
            multitask_strategy=strategy,
            durability="sync",
            headers={"Idempotency-Key": run_request.key},
            **arguments,
        )

    async def _unread(self, record: TaskRecord) -> dict[str, Any]:
        """The input of live runs that is not in the state yet, which interrupting them would lose."""
        live: list[Any] = sorted(await self._live_runs(record), key=_generation_of)
        values = (await self.client.threads.get_state(record.id))["values"] if live else {}
        known = {None, *(message.get("id") for message in messages_in(values))}
        unread: dict[str, Any] = {"messages": []}
        for run in live:
            given = (run.get("kwargs") or run).get("input")  # Aegra has it at the top
            if messages := [message for message in messages_in(given) if message.get("id") not in known]:
                known |= {message["id"] for message in messages}
                unread |= given | {"messages": unread["messages"] + messages}
        return unread

    async def _ensure_thread(self, record: TaskRecord) -> None:
        wanted = thread_metadata.metadata_of(self.snapshot.job, record)
        thread = await self.client.threads.create(thread_id=record.id, metadata=wanted, if_exists="do_nothing")
        if not record.url and (thread["metadata"] or {}).get(thread_metadata.JOB) != self.snapshot.job.id:
            raise Problem("A thread that is not part of this job has the task's id.")

    async def _arguments(self, record: TaskRecord, run_request: RunRequest) -> dict[str, Any]:
        if run_request.kind == "resume":
            return {"command": {"resume": run_request.payload}}
        if run_request.kind == "message" and record.run_id:
            fresh = {"files": await inputs_for(record, self.files)} if record.url and record.needs else {}
            return {"input": {"messages": [_user_message(run_request.payload)] if run_request.payload else [], **fresh}}
        said = [_user_message(run_request.payload)] if run_request.payload else []
        if run_request.kind != "start":
            state = await self.client.threads.get_state(record.id)
            if run_request.kind == "continue":
                said = _lost_updates(record, state["values"])
                if not said and _needs_no_input(record, state):
                    return {"checkpoint": {}} if record.url else {}  # the newest; Aegra refuses a run with nothing
            if state["values"] or len(record.run_requests) > 1:
                return {"input": {"messages": said or [_user_message(GO_ON)]}}
        opening = record.description if record.parent is not None else self.snapshot.job_request.opening
        if needs := [self.snapshot.tasks[need] for need in record.needs]:
            opening = f"{await results_of(self.files, needs)}\n\n{opening}"
        if record.url and (warnings := warnings_of(await share_of(record, self.files))):
            opening = f"{opening}\n\n{not_read(warnings)}"
        # A cancelled run may yet store its own copy of the opening, which the same id replaces.
        first = record.history or [_user_message(opening) | {"id": f"{record.id}:1:0"}]
        state_files = await inputs_for(record, self.files) if record.url else {}
        return {"input": {"messages": [*first, *said], **({"files": state_files} if state_files else {})}}


def _needs_no_input(record: TaskRecord, state: Mapping[str, Any]) -> bool:
    """Whether the graph is part of the way through, or has a result that was not collected.

    `next` leaves out a step whose writes are stored and whose checkpoint is not. New input would discard those writes.
    """
    return bool(state["next"] or state.get("tasks")) or (not record.url and has_result(record, state["values"]))


def _lost_updates(record: TaskRecord, values: Any) -> list[dict[str, str]]:
    """The parent's messages whose runs were stopped, or failed, before the graph had taken them in."""
    known = {message.get("id") for message in messages_in(values)} | {
        f"{run_request.key}:0" for run_request in record.run_requests
    }
    sent = (_user_message(update.payload) | {"id": f"{update.key}:0"} for update in record.updates if update.payload)
    return [message for message in sent if message["id"] not in known]


def _user_message(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}


def _generation_of(run: Run) -> int:
    """The run's place among its thread's run requests. One that was started outside the job counts as the first."""
    return int((_key_of(run) or "0").rpartition(":")[2])


def _key_of(run: Run) -> str | None:
    return (run.get("metadata") or {}).get(thread_metadata.RUN_REQUEST)


def _refused(record: TaskRecord, cause: str, retry: Literal["never", "counted"] = "never") -> ThreadObservation:
    message = redact(f"It could not be started. {cause}")
    return ThreadObservation(
        record.id, record.generation, "refused", failure=RunFailure(code="launch_failed", message=message, retry=retry)
    )
