"""Everything that one job keeps in the host's store. The API and the graphs reach it only through this."""

from collections.abc import Iterable, Sequence
from functools import cached_property

from towpath.models.result import Receipt
from towpath_store.commands import TaskCommand
from towpath_store.files.job_files import JobFiles
from towpath_store.gate_result import GateResult
from towpath_store.job_record import JobRecord, JobRequest
from towpath_store.kv import KeyValueStore, Value
from towpath_store.namespaces import ACTIVE_JOBS, JobItem, JobKey, Part
from towpath_store.tables.map_store import erase_maps
from towpath_store.task_record import TaskRecord
from towpath_store.telemetry import RunReport
from towpath_store.upgrade import upgraded
from towpath_store.workspace_record import WorkspaceRecord


class JobStore:
    """It takes no lock and caches nothing. Each record's class says who may write it."""

    def __init__(self, store: KeyValueStore, job_key: JobKey) -> None:
        self._kv = store
        self._key = job_key

    @cached_property
    def files(self) -> JobFiles:
        return JobFiles(self._kv, self._key)

    async def record(self, *, allow_newer: bool = False) -> JobRecord | None:
        """The job record in today's format. A job exists while it has one. May raise `NewerFormat`."""
        stored = await self._get(Part.JOB, JobItem.RECORD)
        return None if stored is None else upgraded(stored, allow_newer=allow_newer)

    async def put_record(self, job: JobRecord) -> None:
        await self._put(Part.JOB, JobItem.RECORD, job.model_dump(mode="json"))

    async def request(self) -> JobRequest:
        return JobRequest.model_validate(await self._get(Part.JOB, JobItem.REQUEST))

    async def put_request(self, request: JobRequest) -> None:
        await self._put(Part.JOB, JobItem.REQUEST, request.model_dump(mode="json"))

    async def gate_result(self) -> GateResult | None:
        stored = await self._get(Part.JOB, JobItem.GATE_RESULT)
        return GateResult.model_validate(stored) if stored else None

    async def put_gate_result(self, result: GateResult) -> None:
        await self._put(Part.JOB, JobItem.GATE_RESULT, result.model_dump(mode="json"))

    async def replaced_receipt(self, digest: str) -> Receipt | None:
        stored = await self._get(Part.REPLACED_RECEIPTS, digest)
        return Receipt.model_validate(stored) if stored else None

    async def put_replaced_receipt(self, receipt: Receipt) -> None:
        await self._put(Part.REPLACED_RECEIPTS, receipt.digest, receipt.model_dump(mode="json"))

    async def worker_tools(self) -> dict[str, list[str]]:
        """The names of each worker's tools, which the supervisor is told."""
        return await self._get(Part.JOB, JobItem.WORKER_TOOLS) or {}

    async def put_worker_tools(self, tools: dict[str, list[str]]) -> None:
        await self._put(Part.JOB, JobItem.WORKER_TOOLS, tools)

    async def task(self, task_id: str) -> TaskRecord | None:
        stored = await self._get(Part.TASKS, task_id)
        return None if stored is None else TaskRecord.model_validate(stored)

    async def changed_tasks(self, since: int, revision: int, parent: str | None = None) -> list[TaskRecord]:
        """The tasks that changed after revision `since`, in the order of their launch. `revision` is the job's."""
        where: Value = {"parent": parent} if parent else {}
        # LangGraph's Postgres store compares as text, which is right only between numbers of one length.
        # Tasks are stored before the job record, so they can be one revision ahead of it.
        if since and len(str(since)) == len(str(revision + 1)):
            where["stamp"] = {"$gt": since}
        found = (await self._kv.search(self._key.part(Part.TASKS), where or None)).values()
        changed = (TaskRecord.model_validate(value) for value in found if not since or value["stamp"] > since)
        return sorted(changed, key=lambda record: record.index)

    async def put_tasks(self, tasks: Iterable[TaskRecord]) -> None:
        values = {task.id: task.model_dump(mode="json", exclude_defaults=True) for task in tasks}
        await self._kv.put_many(self._key.part(Part.TASKS), values)

    async def put_command(self, command: TaskCommand) -> None:
        await self._put(Part.COMMANDS, command.id, command.model_dump(mode="json", exclude_defaults=True))

    async def report(self, thread_id: str) -> RunReport | None:
        stored = await self._get(Part.REPORTS, thread_id)
        return RunReport.model_validate(stored) if stored else None

    async def put_report(self, thread_id: str, report: RunReport) -> None:
        await self._put(Part.REPORTS, thread_id, report.model_dump(mode="json"))

    async def workspace(self, task_id: str) -> WorkspaceRecord:
        return WorkspaceRecord.model_validate(await self._get(Part.WORKSPACES, task_id) or {})

    async def workspaces(self) -> dict[str, WorkspaceRecord]:
        """By task, for those that have changed theirs."""
        stored = await self.items(Part.WORKSPACES)
        return {task_id: WorkspaceRecord.model_validate(each) for task_id, each in stored.items()}

    async def put_workspace(self, task_id: str, workspace: WorkspaceRecord) -> None:
        await self._put(Part.WORKSPACES, task_id, workspace.model_dump(mode="json"))

    async def share_expiry(self, token_hash: str) -> float | None:
        stored = await self._get(Part.SHARES, token_hash)
        return stored["expires_at"] if stored else None

    async def share_expiries(self) -> list[float]:
        return [stored["expires_at"] for stored in (await self.items(Part.SHARES)).values()]

    async def put_share(self, token_hash: str, expires_at: float) -> None:
        await self._put(Part.SHARES, token_hash, {"expires_at": expires_at})

    async def items(self, part: Part) -> dict[str, Value]:
        """A part's items as they are stored, for a reader that must get past one which is damaged."""
        return await self._kv.search(self._key.part(part))

    async def delete(self, part: Part, keys: Sequence[str]) -> None:
        await self._kv.delete(self._key.part(part), keys)

    async def clear(self, part: Part) -> None:
        await self.delete(part, list(await self.items(part)))

    async def is_active(self) -> bool:
        return await self._kv.get(ACTIVE_JOBS, self._key.job) is not None

    async def mark_active(self) -> None:
        """Put the job where the reconciler's sweep finds it."""
        await self._kv.put(ACTIVE_JOBS, self._key.job, {"owner": self._key.owner})

    async def mark_inactive(self) -> None:
        await self._kv.delete(ACTIVE_JOBS, [self._key.job])

    async def delete_record(self) -> None:
        """The first step of a deletion. After it the job does not exist, and no run of it can start."""
        await self.delete(Part.JOB, [JobItem.RECORD, JobItem.REQUEST, JobItem.GATE_RESULT])

    async def erase(self) -> None:
        """Remove all that is left. The job stays active until the end, so a sweep finishes what a crash interrupts."""
        await self.files.erase()
        await erase_maps(self._kv, self._key)
        for part in Part:
            await self.clear(part)
        await self.mark_inactive()

    async def _get(self, part: Part, key: str) -> Value | None:
        return await self._kv.get(self._key.part(part), key)

    async def _put(self, part: Part, key: str, value: Value) -> None:
        await self._kv.put(self._key.part(part), key, value)
