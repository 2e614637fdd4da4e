"""Finds out how a thread stands, on any host and for any graph."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, TypeVar

from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import NotFoundError
from pydantic import TypeAdapter, ValidationError

from towpath.models.job import JobError, Usage
from towpath.models.result import Passage, Result
from towpath_api.host import thread_metadata
from towpath_api.host.messages import calls_awaiting, messages_in, text_of
from towpath_api.host.state_files import import_task_files
from towpath_api.reconciler.run_errors import failure_from_error
from towpath_api.state.observations import TaskResult, ThreadObservation
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.gate_result import ABANDONED, ERROR_KEY, PARTIAL_KEY
from towpath_store.outcome import BLOCKED, blocked_reason, says_partial
from towpath_store.pricing import model_label, usage_of
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunFailure

RESULT_CHARS = 4_000
NO_SLOT = "waiting for a free run slot"
NO_RUNNER = "waiting, because no live runner serves the graph {!r}"
PASSAGES = TypeAdapter(list[Passage])
RESULT_KEY = "job_result"
SUPERVISOR_WRITES = {Result: {"text", "data", "files", "citations", "verdict"}, JobError: {"code", "message"}}

Model = TypeVar("Model", Result, JobError)


def interrupts_of(thread: Mapping[str, Any]) -> list[dict[str, Any]]:
    """The open interrupts of a thread, or of its state."""
    found = thread.get("interrupts") or []
    listed = [each for group in found.values() for each in group] if isinstance(found, dict) else found
    return list({each["id"]: each for each in listed if "id" in each}.values())


def gone(record: TaskRecord) -> ThreadObservation:
    """The observation of a thread that no longer exists."""
    failure = RunFailure(code="thread_deleted", message="Its thread was deleted at the host.")
    return ThreadObservation(record.id, record.generation, "failed", failure=failure)


@dataclass(frozen=True)
class ThreadObserver:
    """Looks at the threads of one job on one host."""

    client: LangGraphClient
    files: JobFiles

    async def observe(self, record: TaskRecord) -> ThreadObservation | None:
        """Follow the thread's newest run, whoever started it. None means that it is between two states."""
        try:
            run = await self._newest_run(record)
            seen = ThreadObservation(record.id, record.generation, "running", run.get("run_id"), run.get("attempts", 1))
            if run["status"] == "running":
                return seen
            if run["status"] == "pending":
                blocked_reason = NO_RUNNER.format(record.graph_id) if run.get("unserved") else NO_SLOT
                return replace(seen, state="pending", blocked_reason=blocked_reason)
            thread: dict[str, Any] = dict(await self.client.threads.get(record.id))
            if thread["status"] == "busy":
                return None
            if not thread.get("values") and record.url:  # Aegra keeps both in the state alone
                state = await self.client.threads.get_state(record.id)
                thread |= {"values": state["values"], "interrupts": thread.get("interrupts") or state.get("interrupts")}
        except NotFoundError:
            return gone(record)
        return await self._ended(record, seen, run, thread)

    async def _newest_run(self, record: TaskRecord) -> Mapping[str, Any]:
        if not (runs := await self.client.runs.list(record.id, limit=5 if record.url else 1)):
            return {"status": "interrupted"}
        run = max(runs, key=lambda run: run["created_at"])
        if record.run_id not in (None, run["run_id"]) and thread_metadata.RUN_REQUEST in (run.get("metadata") or {}):
            with suppress(NotFoundError):  # it is an earlier request's run, dated by a clock that was ahead
                return await self.client.runs.get(record.id, str(record.run_id))
        return run

    async def _ended(
        self, record: TaskRecord, seen: ThreadObservation, run: Mapping[str, Any], thread: dict[str, Any]
    ) -> ThreadObservation:
        values = thread["values"] if isinstance(thread.get("values"), dict) else {}
        seen = replace(seen, by_model=_usage_in(values) if record.parent is not None else {})
        if not record.url and "updated_at" in run:
            seen = replace(seen, ended_at=datetime.fromisoformat(run["updated_at"]).timestamp())
        interrupts = interrupts_of(thread) if thread["status"] == "interrupted" else []
        if interrupts and run["status"] in ("success", "interrupted"):
            calls = {each["id"]: calls_awaiting(each["value"], values) for each in interrupts}
            return replace(seen, state="paused", interrupts=interrupts, calls=calls)
        if record.parent is not None:
            await import_task_files(record, values, self.files)
        failure = _failure_of(run, thread, values)
        if run["status"] == "interrupted" or (failure and ABANDONED in failure.message):
            return replace(seen, state="cancelled")
        if failure:
            return replace(seen, state="failed", failure=failure)
        if record.parent is None:
            return replace(seen, state="done")
        if not (text := _result_in(values, record.description)).strip():
            return replace(
                seen, state="failed", failure=RunFailure(code="empty_result", message="Its result was empty.")
            )
        if reason := blocked_reason(text):
            return replace(seen, state="failed", failure=RunFailure(code=BLOCKED, message=reason))
        stored = await self.files.write(JobPath.task_file(record.id, JobPath.TASK_RESULT), text)
        partial = says_partial(text) or values.get(PARTIAL_KEY) is True
        outcome = TaskResult(text[:RESULT_CHARS], len(text), stored.path, _passages_in(values), partial)
        return replace(seen, state="done", outcome=outcome)


def _failure_of(run: Mapping[str, Any], thread: Mapping[str, Any], values: Mapping[str, Any]) -> RunFailure | None:
    if run["status"] == "success":
        if error := _written_by_supervisor(JobError, values.get(ERROR_KEY)):
            return RunFailure(code=error.code, message=error.message)
        if thread["status"] == "interrupted":
            return RunFailure(
                code="breakpoint", message="It stopped at a breakpoint. Use interrupt() to ask for input."
            )
        return None
    if run["status"] == "timeout":
        return RunFailure(code="timeout", message="Its run timed out at the host.")
    given = thread.get("error") or run.get("error") or run.get("error_message") or "The host gave no cause."
    return failure_from_error(given)


def has_result(record: TaskRecord, values: Any) -> bool:
    """Whether the state of a graph that has ended holds a result."""
    if not isinstance(values, dict) or _written_by_supervisor(JobError, values.get(ERROR_KEY)):
        return False
    if record.parent is None:
        return bool(values.get(RESULT_KEY))
    text = _result_in(values, record.description)
    return bool(text.strip()) and not blocked_reason(text)


def _written_by_supervisor(model: type[Model], value: Any) -> Model | None:
    """Any other graph may have a state key of the same name, with a meaning of its own."""
    if isinstance(value, dict) and value.keys() >= SUPERVISOR_WRITES[model]:
        with suppress(ValidationError):
            return model.model_validate(value)
    return None


def _result_in(values: Mapping[str, Any], asked: str) -> str:
    if delivered := _written_by_supervisor(Result, values.get(RESULT_KEY)):
        return _in_full(delivered)
    if (structured := values.get("structured_response")) is not None:
        return json.dumps(structured, ensure_ascii=False)
    messages = messages_in(values)
    text = text_of(messages[-1]) if messages else ""
    return "" if len(messages) == 1 and text.endswith(asked) and messages[0].get("type") != "ai" else text


def _in_full(result: Result) -> str:
    """A nested supervisor's result, as text."""
    data = "" if result.data is None else json.dumps(result.data, ensure_ascii=False, indent=2)
    cited = "\n".join(
        f"{each.path}:{each.line}: {each.quote}" for each in result.citations if each.quote not in result.text
    )
    return "\n\n".join(dict.fromkeys(filter(None, [result.text, data, cited])))


def _passages_in(values: Mapping[str, Any]) -> list[Passage] | None:
    try:
        return PASSAGES.validate_python(values["passages"])
    except (KeyError, ValidationError):
        return None


def _usage_in(values: Mapping[str, Any]) -> dict[str, Usage]:
    """All that can be known of a graph that writes no run report: what its messages say, after the fact."""
    by_model: dict[str, Usage] = {}
    for message in messages_in(values):
        if reported := message.get("usage_metadata"):
            label = model_label(model := (message.get("response_metadata") or {}).get("model_name"))
            by_model[label] = by_model.get(label, Usage()) + usage_of(reported, model)
    return by_model
