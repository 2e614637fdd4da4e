"""Puts the job's folders, the owner's library and the user's backend into one tree."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeVar, cast

from deepagents.backends import CompositeBackend, StateBackend
from deepagents.backends import protocol as p

from towpath_graphs.files.access import SCRATCH
from towpath_graphs.files.backend import JobBackend
from towpath_graphs.runtime.context import known_run
from towpath_store.files.job_path import JobPath

JOB_FOLDERS = (*JobPath.FOLDERS, *SCRATCH)
READ_ONLY = "Cannot change it: this folder is read-only."

Found = TypeVar("Found", bound=Mapping[str, Any])


def mount(own: p.BackendProtocol | None, routes: Mapping[str, p.BackendProtocol]) -> p.BackendProtocol:
    """The job's folders are always the job's. The user's backend has every path that nothing else has."""
    if own is None:
        return CompositeBackend(JobBackend(), dict(routes)) if routes else JobBackend()
    if not isinstance(own, p.BackendProtocol):
        raise TypeError(f"backend must be a deepagents backend instance, and not {type(own).__name__}.")
    default, theirs = (own.default, own.routes) if isinstance(own, CompositeBackend) else (own, {})
    if taken := [route for route in theirs if route.strip("/").partition("/")[0] in JOB_FOLDERS]:
        raise ValueError(f"The backend's route {taken[0]} is in a folder of the job. Mount it somewhere else.")
    job = {f"/{name}/": JobFolder(JobBackend(), f"/{name}") for name in JOB_FOLDERS}
    return JobComposite(default, {**routes, **theirs, **job})


class JobComposite(CompositeBackend):
    """Also routes `/web/` to the job, in a job that has `web`. In any other, that path stays the user's."""

    @property
    def routes(self) -> dict[str, p.BackendProtocol]:
        folder = JobPath.for_model(JobPath.WEB)
        return self._routes | ({f"{folder}/": JobFolder(JobBackend(), folder)} if has_web_folder() else {})

    @routes.setter
    def routes(self, routes: dict[str, p.BackendProtocol]) -> None:
        self._routes = routes

    @property
    def sorted_routes(self) -> list[tuple[str, p.BackendProtocol]]:
        return sorted(self.routes.items(), key=lambda route: len(route[0]), reverse=True)

    @sorted_routes.setter
    def sorted_routes(self, _: object) -> None:
        """They follow from `routes`."""


def has_web_folder() -> bool:
    try:
        return bool((run := known_run()) and run.web)
    except RuntimeError:  # no graph is running, as while one is built
        return False


class ReadOnly(p.BackendProtocol):
    """A folder of a backend, to read only."""

    def __init__(self, backend: p.BackendProtocol, folder: str = "") -> None:
        self._backend = backend
        self._folder = folder

    async def als(self, path: str) -> p.LsResult:
        result = await self._backend.als(self._folder + path)
        return replace(result, entries=self._inside(result.entries))

    async def aglob(self, pattern: str, path: str | None = None) -> p.GlobResult:
        result = await self._backend.aglob(pattern, self._folder + (path or "/"))
        return replace(result, matches=self._inside(result.matches))

    async def agrep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> p.GrepResult:
        result = await self._backend.agrep(pattern, self._folder + (path or "/"), glob, max_count=max_count)
        return replace(result, matches=self._inside(result.matches))

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> p.ReadResult:
        return await self._backend.aread(self._folder + file_path, offset, limit)

    async def adownload_files(self, paths: list[str]) -> list[p.FileDownloadResponse]:
        return await self._backend.adownload_files([self._folder + path for path in paths])

    async def awrite(self, file_path: str, content: str) -> p.WriteResult:
        return p.WriteResult(error=READ_ONLY)

    async def aedit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> p.EditResult:
        return p.EditResult(error=READ_ONLY)

    async def adelete(self, file_path: str) -> p.DeleteResult:
        return p.DeleteResult(error=READ_ONLY)

    def _inside(self, found: list[Found] | None) -> list[Found] | None:
        return found and [cast(Found, {**each, "path": each["path"].removeprefix(self._folder)}) for each in found]


class JobFolder(ReadOnly, StateBackend):
    """One of the job's folders as a route, which is given paths without the folder's name.

    It is a `StateBackend` so that the agent has the `files` key, in which a remote worker receives its inputs.
    """

    async def awrite(self, file_path: str, content: str) -> p.WriteResult:
        return await self._backend.awrite(self._folder + file_path, content)

    async def aedit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> p.EditResult:
        return await self._backend.aedit(self._folder + file_path, old_string, new_string, replace_all)

    async def adelete(self, file_path: str) -> p.DeleteResult:
        return await self._backend.adelete(self._folder + file_path)

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[p.FileUploadResponse]:
        return await self._backend.aupload_files([(self._folder + path, content) for path, content in files])
