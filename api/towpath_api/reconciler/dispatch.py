"""Makes a thread do what its entry asks: stop, run, or both. Doing it twice has the effect of doing it once."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Literal

import httpx
from langgraph_sdk.client import LangGraphClient
from langgraph_sdk.errors import ConflictError, NotFoundError
from langgraph_sdk.schema import Run, RunStatus

from towpath_api.errors import Problem
from towpath_api.host import thread_metadata
from towpath_api.host.messages import messages_in
from towpath_api.host.state_files import inputs_for
from towpath_api.reconciler.containment import PASSING
from towpath_api.reconciler.observe import has_result, interrupts_of
from towpath_api.state.observations import Ack, Sighting
from towpath_api.state.snapshot import Book
from towpath_api.state.task import park_in
from towpath_store.files.job_files import JobFiles
from towpath_store.gate_result import ABANDON
from towpath_store.redaction import redact
from towpath_store.run_credentials import CONFIG_KEY, Pass
from towpath_store.task_record import Entry, Order
from towpath_store.telemetry import Fault

RECENT_RUNS = 20
LIVE: tuple[RunStatus, ...] = ("pending", "running")
GO_ON = "The last attempt did not deliver a result, and the user has asked for another. Go on, and deliver one."


def has_errand(entry: Entry) -> bool:
    """Whether the entry asks anything of its host now."""
    return entry.halt or (entry.phase == "running" and bool(entry.orders))


@dataclass(frozen=True)
class Errands:
    """The errands of one job on one host."""

    client: LangGraphClient
    book: Book
    files: JobFiles
    idempotent_runs: bool = False

    async def run(self, entry: Entry) -> Ack | Sighting:
        """Return what was done, or the host's refusal. Trouble that may pass is raised."""
        if entry.halt:
            await self._halt(entry)
        orders, run_id = entry.orders if entry.phase == "running" else [], None
        try:
            for order in orders:
                run_id = (await self._ensure(entry, order))["run_id"]
        except httpx.HTTPStatusError as error:
            status = error.response.status_code
            if status in PASSING or status > 500 or (status == 500 and entry.url):
                raise
            where = entry.url or "this host"
            cause = f"{where} refused to run the graph {entry.graph_id!r} ({status}): {error}"
            return _refused(entry, cause, "counted" if status == 500 else "never")
        except Problem as problem:
            if problem.status >= 500:
                raise
            return _refused(entry, problem.detail)
        return Ack(entry.id, entry.turn, tuple(order.key for order in orders), run_id)

    async def _halt(self, entry: Entry) -> None:
        wanted = {order.key for order in entry.orders}  # a retry can follow a stop at once
        with suppress(NotFoundError):
            going = [run for run in await self._live_runs(entry) if _key_of(run) not in wanted]
            for run in going:
                with suppress(NotFoundError, ConflictError):  # it has just ended
                    await self.client.runs.cancel(entry.id, run["run_id"])
            if entry.url and not wanted:
                await self._abandon(entry)

    async def _live_runs(self, entry: Entry) -> list[Run]:
        runs = await self.client.runs.list(entry.id, limit=RECENT_RUNS)
        if len(runs) == RECENT_RUNS:  # the host lists by time, so a clock that was behind can hide a live run
            runs = [run for each in LIVE for run in await self.client.runs.list(entry.id, limit=100, status=each)]
        return list({run["run_id"]: run for run in runs if run["status"] in LIVE}.values())

    async def _abandon(self, entry: Entry) -> None:
        """A supervisor on another host waits without a run, and has tasks of its own there."""
        thread = await self.client.threads.get(entry.id)
        if thread["status"] == "busy":
            raise httpx.HTTPError("The thread has not stopped yet.")
        if parks := {each["id"]: ABANDON for each in interrupts_of(thread) if park_in(each)}:
            await self.client.runs.create(
                entry.id, entry.graph_id, command={"resume": parks}, multitask_strategy="reject"
            )

    async def _ensure(self, entry: Entry, order: Order) -> Run:
        if order.kind != "resume" and (entry.parent is not None or order.kind == "continue"):
            await self._ensure_thread(entry)
        if not self.idempotent_runs:
            for run in await self.client.runs.list(entry.id, limit=RECENT_RUNS):
                if order.kind == "start" or _key_of(run) == order.key:
                    return run
        head = self.book.head
        given = Pass(**self.book.space._asdict(), ticket=head.ticket, order=order.key, model=head.chosen_model)
        strategy = entry.update_strategy if order.kind == "message" and order.payload else "enqueue"
        arguments = await self._arguments(entry, order)
        if entry.parent is not None and (new := arguments.get("input")):
            new["messages"] = [m | {"id": m.get("id") or f"{order.key}:{n}"} for n, m in enumerate(new["messages"])]
            if strategy == "interrupt":
                unread = await self._unread(entry)
                arguments["input"] = unread | new | {"messages": unread["messages"] + new["messages"]}
        return await self.client.runs.create(
            entry.id,
            entry.graph_id,
            config=None if entry.url else {"configurable": {CONFIG_KEY: given.model_dump()}},
            metadata={thread_metadata.ORDER: order.key}
            | ({} if entry.url else {"log_fields": {"job_id": self.book.head.id}}),
            multitask_strategy=strategy,
            durability="sync",
            headers={"Idempotency-Key": order.key},
            **arguments,
        )

    async def _unread(self, entry: Entry) -> dict[str, Any]:
        """The input of live runs that is not in the state yet, which interrupting them would lose."""
        live: list[Any] = sorted(await self._live_runs(entry), key=_turn_of)
        values = (await self.client.threads.get_state(entry.id))["values"] if live else {}
        known = {None, *(message.get("id") for message in messages_in(values))}
        unread: dict[str, Any] = {"messages": []}
        for run in live:
            given = (run.get("kwargs") or run).get("input")  # Aegra has it at the top
            if messages := [message for message in messages_in(given) if message.get("id") not in known]:
                known |= {message["id"] for message in messages}
                unread |= given | {"messages": unread["messages"] + messages}
        return unread

    async def _ensure_thread(self, entry: Entry) -> None:
        wanted = thread_metadata.labels_of(self.book.head, entry)
        thread = await self.client.threads.create(thread_id=entry.id, metadata=wanted, if_exists="do_nothing")
        if not entry.url and (thread["metadata"] or {}).get(thread_metadata.JOB) != self.book.head.id:
            raise Problem("A thread that is not part of this job has the task's id.")

    async def _arguments(self, entry: Entry, order: Order) -> dict[str, Any]:
        if order.kind == "resume":
            return {"command": {"resume": order.payload}}
        if order.kind == "message" and entry.run_id:
            return {"input": {"messages": [_said(order.payload)] if order.payload else []}}
        said = [_said(order.payload)] if order.payload else []
        if order.kind != "start":
            state = await self.client.threads.get_state(entry.id)
            if order.kind == "continue":
                said = _lost_updates(entry, state["values"])
                if not said and _needs_no_input(entry, state):
                    return {"checkpoint": {}} if entry.url else {}  # the newest; Aegra refuses a run with nothing
            if state["values"] or len(entry.orders) > 1:
                return {"input": {"messages": said or [_said(GO_ON)]}}
        opening = entry.description if entry.parent is not None else self.book.brief.opening
        # A cancelled run may yet store its own copy of the opening, which the same id replaces.
        first = entry.history or [_said(opening) | {"id": f"{entry.id}:1:0"}]
        cargo = await inputs_for(entry, self.files) if entry.url else {}
        return {"input": {"messages": [*first, *said], **({"files": cargo} if cargo else {})}}


def _needs_no_input(entry: Entry, state: Mapping[str, Any]) -> bool:
    """Whether the graph is part of the way through, or has a result that was not collected.

    `next` leaves out a step whose writes are stored and whose checkpoint is not. New input would discard those writes.
    """
    return bool(state["next"] or state.get("tasks")) or (not entry.url and has_result(entry, state["values"]))


def _lost_updates(entry: Entry, values: Any) -> list[dict[str, str]]:
    """The parent's messages whose runs were stopped, or failed, before the graph had taken them in."""
    known = {message.get("id") for message in messages_in(values)} | {f"{order.key}:0" for order in entry.orders}
    sent = (_said(update.payload) | {"id": f"{update.key}:0"} for update in entry.updates if update.payload)
    return [message for message in sent if message["id"] not in known]


def _said(text: str) -> dict[str, str]:
    return {"role": "user", "content": text}


def _turn_of(run: Run) -> int:
    """The run's place among its thread's orders. One that was started outside the job counts as the first."""
    return int((_key_of(run) or "0").rpartition(":")[2])


def _key_of(run: Run) -> str | None:
    return (run.get("metadata") or {}).get(thread_metadata.ORDER)


def _refused(entry: Entry, cause: str, retry: Literal["never", "counted"] = "never") -> Sighting:
    message = redact(f"It could not be started. {cause}")
    return Sighting(entry.id, entry.turn, "refused", fault=Fault(code="launch_failed", message=message, retry=retry))
