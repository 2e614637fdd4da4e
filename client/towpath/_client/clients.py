"""The sync and the async client. They differ only in how they run an operation's steps."""

import asyncio
import contextlib
import secrets
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO, Self

import httpx

from towpath._client.base import parsed
from towpath._client.documents import DocumentOperations
from towpath._client.handles import Controls, Handle
from towpath._client.keys import KeyOperations
from towpath._client.sans_io import AsyncMode, Request, RunInThread, Sleep, StepResult, Steps, SyncMode
from towpath._client.schedules import ScheduleOperations
from towpath._client.usage import UsageOperations
from towpath.errors import Invalid
from towpath.models.job import TaskChoice
from towpath.settings import ClientSettings

DEFAULT_URL = "http://127.0.0.1:8123"
LOOPBACK = ("127.0.0.1", "localhost", "::1")


class JobHandle(Handle, Controls["JobHandle"], SyncMode):
    """A `Job` with the operations of its `Client`."""

    def follow(self, *, tasks: TaskChoice = "all") -> Iterator["JobHandle"]:
        """The job now and after each change, until it has ended."""
        client: Client = self._client
        return client.follow(self.id, tasks=tasks)


class AsyncJobHandle(Handle, Controls["AsyncJobHandle"], AsyncMode):
    """A `Job` with the operations of its `AsyncClient`."""

    def follow(self, *, tasks: TaskChoice = "all") -> AsyncIterator["AsyncJobHandle"]:
        """The job now and after each change, until it has ended."""
        client: AsyncClient = self._client
        return client.follow(self.id, tasks=tasks)


class ConnectedClient(DocumentOperations, KeyOperations, UsageOperations):
    """How either client is set up."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        *,
        timeout: float = 30,
        retries: int = 4,
        patience: float = 600,
    ) -> None:
        """Nothing connects until the first call.

        Args:
            url: The server. By default `TOWPATH_URL`, else `http://127.0.0.1:8123`.
            api_key: By default `TOWPATH_API_KEY`.
            timeout: Seconds to wait for an answer.
            retries: How many times a call that is safe to repeat is made again.
            patience: Seconds for which `wait` and `follow` keep trying while the server is down.
        """
        try:
            settings = ClientSettings()
        except UnicodeDecodeError as error:
            raise Invalid(422, "Cannot read .env: save it as UTF-8.") from error
        self.url = (url or settings.url or DEFAULT_URL).strip().rstrip("/")
        self.timeout, self.retries, self.patience = timeout, retries, patience
        key = (api_key or (settings.api_key.get_secret_value() if settings.api_key else "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise Invalid(422, "The API key has characters that no key can have.")
        self._open(
            base_url=self.url,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=timeout,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),  # each wait holds a connection
            trust_env=_host(self.url) not in LOOPBACK,  # a proxy cannot reach this machine's loopback
            verify=httpx.create_ssl_context() if self.url.startswith("https:") else True,  # reads SSL_CERT_FILE
        )

    def _open(self, **options: Any) -> None:
        raise NotImplementedError


class Client(ConnectedClient, ScheduleOperations[JobHandle], SyncMode):
    """The job API. Threads may share one."""

    def follow(self, job_id: str, *, tasks: TaskChoice = "all") -> Iterator[JobHandle]:
        """The job now and after each change, until it has ended. A slow reader skips to the newest.

        With `tasks="changed"`, each job holds only the tasks that differ from the job before.
        """
        job = self.next_change(job_id, -1, tasks=tasks)
        while job:
            known = job.model_copy(update={"tasks": list(job.tasks)})  # the caller may change the list that it gets
            yield job
            if job.finished:
                return
            job = self.next_after(known) if tasks == "all" else self.next_change(job_id, job.revision, tasks=tasks)

    def close(self) -> None:
        """Close the connections."""
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _open(self, **options: Any) -> None:
        self._http = httpx.Client(**options)

    def _handle(self, response: httpx.Response) -> JobHandle:
        job = parsed(JobHandle, response)
        job._client = self
        return job

    def _run(self, steps: Steps[Any]) -> Any:
        outcome: StepResult = None
        while True:
            try:
                step, outcome = steps.send(outcome), None
            except StopIteration as end:
                return end.value
            match step:
                case Sleep():
                    time.sleep(step.seconds)
                case RunInThread():
                    step.do()
                case Request():
                    outcome = self._send(step)

    def _send(self, call: Request) -> StepResult:
        try:
            with self._http.stream(call.method, call.path, content=call.body, **call.options) as response:
                if call.save_to and response.is_success:
                    with _whole_or_absent(call.save_to) as file:
                        file.writelines(response.iter_bytes())
                else:
                    response.read()
        except httpx.RequestError as error:
            return error
        return response


class AsyncClient(ConnectedClient, ScheduleOperations[AsyncJobHandle], AsyncMode):
    """The job API for asyncio: `Client`'s operations, awaited."""

    async def follow(self, job_id: str, *, tasks: TaskChoice = "all") -> AsyncIterator[AsyncJobHandle]:
        """The job now and after each change, until it has ended. A slow reader skips to the newest.

        With `tasks="changed"`, each job holds only the tasks that differ from the job before.
        """
        job = await self.next_change(job_id, -1, tasks=tasks)
        while job:
            known = job.model_copy(update={"tasks": list(job.tasks)})  # the caller may change the list that it gets
            yield job
            if job.finished:
                return
            job = await (
                self.next_after(known) if tasks == "all" else self.next_change(job_id, job.revision, tasks=tasks)
            )

    async def aclose(self) -> None:
        """Close the connections."""
        await self._http.aclose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    def _open(self, **options: Any) -> None:
        self._http = httpx.AsyncClient(**options)

    def _handle(self, response: httpx.Response) -> AsyncJobHandle:
        job = parsed(AsyncJobHandle, response)
        job._client = self
        return job

    async def _run(self, steps: Steps[Any]) -> Any:
        outcome: StepResult = None
        while True:
            try:
                step, outcome = steps.send(outcome), None
            except StopIteration as end:
                return end.value
            match step:
                case Sleep():
                    await asyncio.sleep(step.seconds)
                case RunInThread():
                    await asyncio.to_thread(step.do)
                case Request():
                    outcome = await self._send(step)

    async def _send(self, call: Request) -> StepResult:
        content = _from_thread(call.body) if call.body else None
        try:
            async with self._http.stream(call.method, call.path, content=content, **call.options) as response:
                if call.save_to and response.is_success:
                    with _whole_or_absent(call.save_to) as file:
                        async for block in response.aiter_bytes():
                            await asyncio.to_thread(file.write, block)
                else:
                    await response.aread()
        except httpx.RequestError as error:
            return error
        return response


def _host(url: str) -> str:
    with contextlib.suppress(httpx.InvalidURL):
        if (address := httpx.URL(url)).scheme in ("http", "https") and address.host:
            return address.host
    raise Invalid(422, f"{url!r} is not a server's address. Write it like {DEFAULT_URL}.")


async def _from_thread(blocks: Iterable[bytes]) -> AsyncIterator[bytes]:
    source = iter(blocks)
    while block := await asyncio.to_thread(next, source, b""):
        yield block


@contextlib.contextmanager
def _whole_or_absent(target: Path) -> Iterator[BinaryIO]:
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{secrets.token_hex(8)}.part")
    try:
        with partial.open("wb") as file:
            yield file
        partial.replace(target)
    finally:
        partial.unlink(missing_ok=True)
