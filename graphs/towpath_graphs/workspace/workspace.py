"""One task's workspace, for one run. Its files are in the store, and the sandbox has a copy.

Each change is stored with its reply, before the call that made it returns. So another runner goes on from the last
call that finished, and a call that is replayed after a crash gets its first reply and does not run twice.
"""

import asyncio
import hashlib
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from langgraph.config import get_config

from towpath_graphs.files.access import is_scratch
from towpath_graphs.runtime.context import RunContext, inline_name
from towpath_graphs.sandbox.base import OUTPUTS, WORKSPACE, WRITABLE, File, Outcome, is_in
from towpath_graphs.sandbox.choice import Sandboxes
from towpath_graphs.workspace import kept_files
from towpath_graphs.workspace.stored_files import StoredFile, load, starting_files, store, stored_inputs, with_changes
from towpath_graphs.workspace.working_copy import Changes, TooMuch, WorkingCopy
from towpath_store.files.job_path import JobPath
from towpath_store.workspace_record import WorkspaceFile, WorkspaceRecord

T = TypeVar("T")

REBUILT = "This is a new sandbox. Files that are not kept, such as git-ignored ones and those in /tmp, are gone."
UNDONE = "Its changes were undone, because they passed the limit of {}."

current_workspace: ContextVar["Workspace | None"] = ContextVar("current_workspace", default=None)
"""Set during each tool call of an agent that has a workspace."""


class Refused(ValueError):
    """A call cannot be carried out, and has changed nothing."""


class Workspace:
    """Its calls run one at a time. Paths are those that a command sees."""

    def __init__(self, run: RunContext, sandboxes: Sandboxes) -> None:
        self._run = run
        self._sandboxes = sandboxes
        self._files = run.job_store.files
        self._lock = asyncio.Lock()
        self._inputs: dict[str, StoredFile] | None = None
        self._starting: dict[str, StoredFile] = {}
        self._record = WorkspaceRecord()
        self._copy: WorkingCopy | None = None
        self._loaded = False

    async def execute(self, command: str, seconds: float | None) -> Outcome:
        output, exit_code, notes = await self._once(("execute", command), lambda: self._execute(command, seconds))
        return Outcome(output, exit_code, tuple(notes))

    async def sizes(self) -> dict[str, int]:
        """Every regular file in the writable folders."""
        async with self._exclusive():
            return self._sizes()

    async def job_paths(self) -> dict[str, str]:
        """For each file that is also one of the job's, its path there: an input that is unchanged, or an output."""
        async with self._exclusive():
            same = {f"{WORKSPACE}/{name}": JobPath.input(name) for name in self._inputs or ()}
            outputs = {path: self._published(path) for path, file in self._outputs().items() if file}
            return {path: known for path, known in same.items() if path not in self._record.files} | outputs

    async def read(self, paths: list[str]) -> dict[str, File]:
        """Those of the files that exist."""
        async with self._exclusive():
            return await self._read(paths)

    async def write(self, path: str, content: bytes, *, once: bool = True) -> None:
        """Raises `Refused` if no file can be there. Without `once`, a replayed call writes again."""

        async def write() -> tuple[Changes, None]:
            known = self._stored().get(path)
            return await self._changed(path, File(content, bool(known and known.executable))), None

        await self._once(("write", path) if once else None, write)

    async def edit(self, path: str, change: Callable[[bytes], tuple[bytes, int]]) -> int:
        """`change` gives the new content and a count, or raises `Refused`. So does a missing file."""

        async def edit() -> tuple[Changes, int]:
            if (file := (await self._read([path])).get(path)) is None:
                raise Refused(f"File '{path}' not found")
            content, count = await asyncio.to_thread(change, file.content)
            return await self._changed(path, File(content, file.executable)), count

        return await self._once(("edit", path), edit)

    async def delete(self, path: str) -> bool:
        """Delete a file or a folder, and say whether there was one."""

        async def delete() -> tuple[Changes, bool]:
            changes: Changes = {each: None for each in self._stored() if is_in(each, path)}
            if self._copy is None or path not in self._copy.listed:
                return changes, bool(changes)
            await self._copy.remove(path)
            return changes, True

        return await self._once(("delete", path), delete)

    async def close(self) -> None:
        async with self._lock:
            await self._close_copy()

    async def _execute(self, command: str, seconds: float | None) -> tuple[Changes, Outcome]:
        notes = [REBUILT] if self._copy is None and self._record.has_unkept else []
        if self._copy is None:
            sandbox = await self._sandboxes.open(self._run.record.id)
            self._copy = WorkingCopy(sandbox, self._sandboxes, self._files, self._inputs or {})
        tasks = (info for info in await self._files.listing(JobPath.TASKS) if not is_scratch(info.path))
        await self._copy.update(self._stored() | {JobPath.for_model(i.path): StoredFile.of_job(i) for i in tasks})
        outcome = await self._copy.run(command, seconds)
        room = max(0, kept_files.MOST_FILES - sum(file is not None for file in self._record.files.values()))
        try:
            changes, left_out = await self._copy.collect(room)
        except TooMuch as limit:
            await self._close_copy()
            return {}, Outcome(outcome.output, outcome.exit_code or 1, (*notes, *outcome.notes, UNDONE.format(limit)))
        return changes, outcome._replace(notes=(*notes, *outcome.notes, *left_out))

    async def _once(self, call: tuple[str, str] | None, work: Callable[[], Awaitable[tuple[Changes, T]]]) -> T:
        """Do the work unless it has been done, and store what it changed together with its reply."""
        step, key = _step_and_key(call)
        async with self._exclusive():
            if call and key in self._record.replies:
                replayed: T = self._record.replies[key]
                return replayed
            changes, reply = await work()
            has_unkept = self._record.has_unkept or bool(self._copy and self._copy.unkept)
            if changes or has_unkept != self._record.has_unkept:
                files = {
                    path: file for path, file in (self._record.files | changes).items() if self._differs(path, file)
                }
                replies = _still_replayable(self._record.replies, step) | {key: reply}
                self._record = WorkspaceRecord(files=files, replies=replies, has_unkept=has_unkept)
                await self._run.job_store.put_workspace(self._run.record.id, self._record)
            if any(is_in(path, OUTPUTS) for path in changes):
                await self._publish()
            return reply

    @asynccontextmanager
    async def _exclusive(self) -> AsyncIterator[None]:
        async with self._lock:
            try:
                await self._load()
                yield
            except BaseException as error:
                if not isinstance(error, Refused):  # what was stored, and what the sandbox holds, is now unknown
                    self._loaded = False
                    await self._close_copy()
                raise

    async def _load(self) -> None:
        if self._inputs is None:
            self._inputs = await stored_inputs(self._files, self._run.record.inputs)
            self._starting = starting_files(self._inputs)
        if not self._loaded:
            self._record = await self._run.job_store.workspace(self._run.record.id)
            await self._publish()
            self._loaded = True

    async def _publish(self) -> None:
        """Make the task's folder agree with `/outputs`. A crash may have left it behind, so each run starts so."""
        outputs = {self._published(path): file for path, file in self._outputs().items()}
        there = {info.path: info.sha256 for info in await self._files.listing(self._run.folder)} if outputs else {}
        for path in (path for path, file in outputs.items() if file is None and path in there):
            await self._files.remove(path)
        for path, file in outputs.items():
            if file and there.get(path) != file.blob.sha256:
                await self._files.write(path, await self._files.blobs.read(file.blob))

    async def _read(self, paths: list[str]) -> dict[str, File]:
        stored = self._stored()
        found = await load(self._files, {path: stored[path] for path in paths if path in stored})
        if self._copy is None:
            return found
        unkept = self._copy.unkept
        rest = [path for path in paths if path not in stored and path in unkept]
        if large := [path for path in rest if unkept[path].size > kept_files.MOST_FILE_BYTES]:
            raise Refused(f"{large[0]} is too large for the file tools. Use a command")
        contents = zip(rest, await self._copy.sandbox.read(rest) if rest else [], strict=True)
        return found | {path: File(content, unkept[path].kind == "executable") for path, content in contents}

    async def _changed(self, path: str, file: File) -> Changes:
        if reason := kept_files.flaw(path, len(file.content)):
            raise Refused(reason)
        others = [other for other in self._sizes() if other != path]
        if path in WRITABLE or any(other.startswith(f"{path}/") or path.startswith(f"{other}/") for other in others):
            raise Refused("one name would be both a file and a folder")
        return {**await store(self._files, {path: file})}

    def _stored(self) -> dict[str, StoredFile]:
        return with_changes(self._starting, self._record)

    def _sizes(self) -> dict[str, int]:
        unkept = {path: found.size for path, found in self._copy.unkept.items()} if self._copy else {}
        return unkept | {path: file.size for path, file in self._stored().items() if is_in(path, *WRITABLE)}

    def _outputs(self) -> Changes:
        return {path: file for path, file in self._record.files.items() if is_in(path, OUTPUTS)}

    def _published(self, path: str) -> str:
        return JobPath.task_file(self._run.record.id, path.removeprefix(f"{OUTPUTS}/"))

    def _differs(self, path: str, file: WorkspaceFile | None) -> bool:
        """A deleted output stays on record, so that it is also removed from the task's folder."""
        first = self._starting.get(path)
        now = StoredFile.of_workspace(file).version if file else None
        return is_in(path, OUTPUTS) or now != (first.version if first else None)

    async def _close_copy(self) -> None:
        if copy := self._copy:
            self._copy = None
            await copy.sandbox.close()


def _step_and_key(call: tuple[str, str] | None) -> tuple[str, str]:
    """Both are the same when a step is replayed. A key is `agent/step/call`, and each tool call has its own."""
    config = get_config()
    step = f"{inline_name()}/{config['metadata']['langgraph_step']}/"
    return step, step + hashlib.sha256(ascii((config["configurable"]["checkpoint_ns"], call)).encode()).hexdigest()[:16]


def _still_replayable(replies: dict[str, Any], step: str) -> dict[str, Any]:
    """An agent's earlier steps have been checkpointed. Inline subagents count their steps apart."""
    agent = step.partition("/")[0]
    return {key: reply for key, reply in replies.items() if key.startswith(step) or not key.startswith(f"{agent}/")}
