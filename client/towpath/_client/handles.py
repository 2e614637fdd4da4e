"""A job that knows its client, so that it can be waited for and controlled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, Literal, TypeVar

from pydantic import PrivateAttr

from towpath._client.jobs import JobOperations
from towpath._client.sans_io import Operation, Steps
from towpath._client.upload import LocalPath
from towpath.models.job import Job, Status, TaskDetail, TaskList
from towpath.models.result import FileInfo, FileText, Receipt
from towpath.models.spec import Limits
from towpath.models.table import RowList, RowStatus

J = TypeVar("J")


class Handle(Job):
    """A snapshot of a job. It never changes; operations return a newer one."""

    _client: Any = PrivateAttr()

    def __getstate__(self) -> dict[Any, Any]:
        return super().__getstate__() | {"__pydantic_private__": {}}

    def _run(self, steps: Steps[Any]) -> Any:
        return self._client._run(steps)


class Controls(Generic[J]):
    """The client's operations on one job, with its id filled in."""

    def _via(self: Any, operation: Operation[..., Any], *args: Any, **kwargs: Any) -> Steps[Any]:
        return operation.steps(self._client, self.id, *args, **kwargs)

    @Operation
    def refresh(self, *, tasks: Literal["all", "none"] = "all") -> Steps[J]:
        """The job as it stands now."""
        return self._via(JobOperations.get, tasks=tasks)

    @Operation
    def wait(self, timeout: float | None = None, *, tasks: Literal["all", "none"] = "all") -> Steps[J]:
        """The job once it has ended or needs input. Raises `WaitTimeout` after `timeout` seconds."""
        return self._via(JobOperations.wait, timeout, tasks=tasks)

    @Operation
    def cancel(self, task_id: str | None = None) -> Steps[J]:
        """Cancel the job, or one task of it."""
        return self._via(JobOperations.cancel, task_id)

    @Operation
    def retry(self, task_id: str | None = None, *, limits: Limits | Mapping[str, float] | None = None) -> Steps[J]:
        """Go on with the failed or cancelled job, or one task of it."""
        return self._via(JobOperations.retry, task_id, limits=limits)

    @Operation
    def send(self, text: str) -> Steps[J]:
        """Steer the job."""
        return self._via(JobOperations.send, text)

    @Operation
    def answer(self, request_id: str, value: Any) -> Steps[J]:
        """Answer one of `requests`."""
        return self._via(JobOperations.answer, request_id, value)

    @Operation
    def approve(self, request_id: str) -> Steps[J]:
        """Approve every action of an approval in `requests`."""
        return self._via(JobOperations.approve, request_id)

    @Operation
    def reject(self, request_id: str, reason: str | None = None) -> Steps[J]:
        """Reject every action of an approval in `requests`. The agent is told the reason."""
        return self._via(JobOperations.reject, request_id, reason)

    @Operation
    def compact(self) -> Steps[J]:
        """Have the supervisor summarise its history."""
        return self._via(JobOperations.compact)

    @Operation
    def share(self, seconds: int | None = None) -> Steps[str]:
        """A link that lets anyone read the job's page for that long."""
        return self._via(JobOperations.share, seconds)

    @Operation
    def unshare(self) -> Steps[None]:
        """End every link to the job."""
        return self._via(JobOperations.unshare)

    @Operation
    def delete(self) -> Steps[None]:
        """Remove the job with its tasks and files."""
        return self._via(JobOperations.delete)

    @Operation
    def list_tasks(
        self, *, status: Status | None = None, limit: int = 100, cursor: str | None = None
    ) -> Steps[TaskList]:
        """One page of the job's tasks. `cursor` is a page's `next`."""
        return self._via(JobOperations.list_tasks, status=status, limit=limit, cursor=cursor)

    @Operation
    def task(self, task_id: str) -> Steps[TaskDetail]:
        """One task with its transcript."""
        return self._via(JobOperations.task, task_id)

    @Operation
    def receipt(self, *, digest: str | None = None) -> Steps[Receipt]:
        """The proof of delivery, or by its `digest` one that a retry replaced."""
        return self._via(JobOperations.receipt, digest=digest)

    @Operation
    def files(self) -> Steps[list[FileInfo]]:
        """Every file of the job."""
        return self._via(JobOperations.files)

    @Operation
    def read_file(self, path: str) -> Steps[bytes]:
        """One file, in memory."""
        return self._via(JobOperations.read_file, path)

    @Operation
    def read_text(self, path: str) -> Steps[FileText]:
        """One file's text as agents read it, with its warnings."""
        return self._via(JobOperations.read_text, path)

    @Operation
    def download(self, path: str, target: LocalPath) -> Steps[Path]:
        """Stream one file to the local file `target`."""
        return self._via(JobOperations.download, path, target)

    @Operation
    def list_rows(
        self, *, status: RowStatus | None = None, limit: int = 100, cursor: str | None = None, task: str | None = None
    ) -> Steps[RowList]:
        """One page of a map's rows. `cursor` is a page's `next`."""
        return self._via(JobOperations.rows, status=status, limit=limit, cursor=cursor, task=task)

    @Operation
    def download_table(self, target: LocalPath, *, task: str | None = None) -> Steps[Path]:
        """Save a map's table as it stands, as `.csv`, `.xlsx` or `.jsonl`."""
        return self._via(JobOperations.download_table, target, task=task)
