"""The deepagents backend of every agent in a job."""

import asyncio
from collections.abc import Callable
from functools import wraps
from typing import Any, TypeVar

from deepagents.backends import StateBackend
from deepagents.backends import protocol as p
from langgraph.config import get_config

from towpath_graphs._compat import show_as_text
from towpath_graphs.files.access import scratch_file
from towpath_graphs.files.grep import grep_texts
from towpath_graphs.files.job_backend import IMAGES, RunBackend
from towpath_graphs.files.lines import window
from towpath_graphs.runtime.context import current_run
from towpath_store.files.text import with_plain_newlines
from towpath_store.run_credentials import CONFIG_KEY

__all__ = ["JobBackend", "scratch_file"]

R = TypeVar("R")
DOCUMENTS = (".pdf", ".ppt", ".pptx", *IMAGES)
"""What the stock backend takes for binary by its name."""


def _outside_jobs(method: Callable[..., R]) -> Callable[..., R]:
    @wraps(method)
    def guarded(*args: Any, **kwargs: Any) -> R:
        if get_config().get("configurable", {}).get(CONFIG_KEY):
            raise RuntimeError(f"A job's files are async only. Call `await backend.a{method.__name__}(...)`.")
        return method(*args, **kwargs)

    return guarded


class JobBackend(StateBackend):
    """The files of whichever job is running. Outside a job, the files in the graph's state.

    deepagents gives an agent the `files` state key only if its backend is a `StateBackend`.
    """

    ls = _outside_jobs(StateBackend.ls)
    glob = _outside_jobs(StateBackend.glob)
    grep = _outside_jobs(StateBackend.grep)
    read = _outside_jobs(StateBackend.read)
    write = _outside_jobs(StateBackend.write)
    edit = _outside_jobs(StateBackend.edit)
    delete = _outside_jobs(StateBackend.delete)
    upload_files = _outside_jobs(StateBackend.upload_files)
    download_files = _outside_jobs(StateBackend.download_files)

    async def als(self, path: str) -> p.LsResult:
        return await (await _backend()).als(path)

    async def aglob(self, pattern: str, path: str | None = None) -> p.GlobResult:
        return await (await _backend()).aglob(pattern, path)

    async def agrep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> p.GrepResult:
        return await (await _backend()).agrep(pattern, path, glob, max_count=max_count)

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> p.ReadResult:
        result = await (await _backend()).aread(file_path, offset, limit)
        if _is_text(result):
            show_as_text(file_path)
        return result

    async def awrite(self, file_path: str, content: str) -> p.WriteResult:
        return await (await _backend()).awrite(file_path, content)

    async def aedit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> p.EditResult:
        return await (await _backend()).aedit(file_path, old_string, new_string, replace_all)

    async def adelete(self, file_path: str) -> p.DeleteResult:
        return await (await _backend()).adelete(file_path)

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[p.FileUploadResponse]:
        return await (await _backend()).aupload_files(files)

    async def adownload_files(self, paths: list[str]) -> list[p.FileDownloadResponse]:
        return await (await _backend()).adownload_files(paths)


class _StateFiles(StateBackend):
    """The stock backend, with Towpath's grep. Documents reach a remote worker as their text."""

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> p.ReadResult:
        result = super().read(file_path, offset, limit)
        if file_path.lower().endswith(DOCUMENTS) and _is_text(result) and result.file_data:
            return window(result.file_data["content"], offset, limit)
        return result

    async def agrep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> p.GrepResult:
        every_line = await super().agrep("", path, glob)  # This leaves the choice of files to the stock backend.
        paths = list(dict.fromkeys(match["path"] for match in every_line.matches or []))
        found = await self.adownload_files(paths)
        texts = {file.path: with_plain_newlines((file.content or b"").decode(errors="replace")) for file in found}
        return every_line if every_line.error else await asyncio.to_thread(grep_texts, texts, pattern, max_count)


def _is_text(result: p.ReadResult) -> bool:
    return result.file_data is not None and result.file_data["encoding"] == "utf-8"


async def _backend() -> p.BackendProtocol:
    run = await current_run()
    return RunBackend(run) if run else _StateFiles()
