"""A job that knows its client, so that it can be waited for and controlled."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import PrivateAttr

from towpath._client.jobs import Api
from towpath._client.sans_io import Operation, Plan
from towpath._client.upload import LocalPath
from towpath.models.job import Job, TaskDetail
from towpath.models.result import FileInfo, Receipt
from towpath.models.spec import Limits

J = TypeVar("J")


class Handle(Job):
    """A snapshot of a job. It never changes; operations return a newer one."""

    _client: Any = PrivateAttr()

    def __getstate__(self) -> dict[Any, Any]:
        return super().__getstate__() | {"__pydantic_private__": {}}

    def _run(self, plan: Plan[Any]) -> Any:
        return self._client._run(plan)


class Controls(Generic[J]):
    """The client's operations on one job, with its id filled in."""

    def _via(self: Any, operation: Operation[..., Any], *args: Any, **kwargs: Any) -> Plan[Any]:
        return operation.plan(self._client, self.id, *args, **kwargs)

    @Operation
    def refresh(self) -> Plan[J]:
        """The job as it stands now."""
        return self._via(Api.get)

    @Operation
    def wait(self, timeout: float | None = None) -> Plan[J]:
        """The job once it has ended or needs input. Raises `WaitTimeout` after `timeout` seconds."""
        return self._via(Api.wait, timeout)

    @Operation
    def cancel(self, task_id: str | None = None) -> Plan[J]:
        """Cancel the job, or one task of it."""
        return self._via(Api.cancel, task_id)

    @Operation
    def retry(self, task_id: str | None = None, *, limits: Limits | Mapping[str, float] | None = None) -> Plan[J]:
        """Go on with the failed or cancelled job, or one task of it."""
        return self._via(Api.retry, task_id, limits=limits)

    @Operation
    def send(self, text: str) -> Plan[J]:
        """Steer the job."""
        return self._via(Api.send, text)

    @Operation
    def answer(self, request_id: str, value: Any) -> Plan[J]:
        """Answer one of `requests`."""
        return self._via(Api.answer, request_id, value)

    @Operation
    def compact(self) -> Plan[J]:
        """Have the supervisor summarise its history."""
        return self._via(Api.compact)

    @Operation
    def share(self, seconds: int | None = None) -> Plan[str]:
        """A link that lets anyone read the job's page for that long."""
        return self._via(Api.share, seconds)

    @Operation
    def unshare(self) -> Plan[None]:
        """End every link to the job."""
        return self._via(Api.unshare)

    @Operation
    def delete(self) -> Plan[None]:
        """Remove the job with its tasks and files."""
        return self._via(Api.delete)

    @Operation
    def task(self, task_id: str) -> Plan[TaskDetail]:
        """One task with its transcript."""
        return self._via(Api.task, task_id)

    @Operation
    def receipt(self) -> Plan[Receipt]:
        """The proof of delivery."""
        return self._via(Api.receipt)

    @Operation
    def files(self) -> Plan[list[FileInfo]]:
        """Every file of the job."""
        return self._via(Api.files)

    @Operation
    def read_file(self, path: str) -> Plan[bytes]:
        """One file, in memory."""
        return self._via(Api.read_file, path)

    @Operation
    def download(self, path: str, target: LocalPath) -> Plan[Path]:
        """Stream one file to the local file `target`."""
        return self._via(Api.download, path, target)
