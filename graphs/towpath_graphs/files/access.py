"""A job's files as one thread sees them: the paths that it uses, and which it may read and write."""

from dataclasses import dataclass
from functools import cached_property

from towpath.models.result import FileInfo
from towpath.paths import clean_path
from towpath_graphs.runtime.context import RunContext
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath

SCRATCH = ("conversation_history", "large_tool_results", "blobs")
"""The folders at the root in which deepagents puts what it moves out of the model's context."""


def scratch_file(run: RunContext, path: str) -> str:
    """The files-API path of a path that the run's model was told, such as `/conversation_history/x.md`.

    Raises `ValueError` for a path that no file can have.
    """
    cleaned = clean_path(path.lstrip("/"))
    return JobPath.task_file(run.record.id, cleaned) if cleaned.split("/")[0] in SCRATCH else cleaned


def is_scratch(path: str) -> bool:
    """Whether a files-API path is, or is in, some thread's scratch folder."""
    parts = path.split("/")
    return parts[0] == "tasks" and len(parts) > 2 and parts[2] in SCRATCH


@dataclass
class FileAccess:
    """What one run may do with its job's files. Paths here are those of the files API."""

    run: RunContext

    @cached_property
    def files(self) -> JobFiles:
        """All of the job's files."""
        return JobFiles(self.run.store, self.run.job_key)

    @cached_property
    def share(self) -> frozenset[str] | None:
        """The paths of the inputs that this thread was given, or None if it has all."""
        given = self.run.record.inputs
        return None if given is None else frozenset(JobPath.input(path) for path in given)

    def locate(self, path: str | None) -> str:
        """The files-API path for a path of the model's; the root is the empty string."""
        return scratch_file(self.run, path) if path and path.strip("/") not in ("", ".") else ""

    def may_read(self, path: str) -> bool:
        """Everything can be read but the inputs of other shares."""
        return self.share is None or not JobPath.is_input(path) or path in self.share

    def refusal(self, path: str) -> str | None:
        """Why the model may not write at this path of its own, or None if it may."""
        advice = f"You may write only in /{self.run.folder}/."
        try:
            located = self.locate(path)
        except ValueError as error:
            return f"Cannot write there: {error}. {advice}"
        scratch = tuple(JobPath.task_file(self.run.record.id, f"{folder}/") for folder in SCRATCH)
        if located.startswith((f"{self.run.folder}/", *scratch)):
            return None
        reason = "the inputs are read-only" if JobPath.is_input(located) else "it is not a file in your folder"
        return f"Cannot change '{path}': {reason}. {advice}"

    async def info(self, path: str) -> FileInfo | None:
        """A file that this thread may read."""
        return await self.files.info(path) if self.may_read(path) else None

    async def under(self, path: str) -> list[FileInfo]:
        """The files that this thread may read in a folder at any depth, or the one file at that path."""
        if info := await self.info(path):
            return [info]
        return [info for info in await self.files.listing(path) if self.may_read(info.path)]

    async def original(self, path: str) -> bytes:
        """A file's bytes."""
        return b"".join([chunk async for chunk in self.files.chunks(path)])
