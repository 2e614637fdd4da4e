"""The deepagents backend of an agent that has a workspace: the job's files, the writable folders, and `execute`."""

import asyncio
from base64 import b64encode
from collections.abc import Iterable
from contextlib import suppress
from functools import partial

from deepagents.backends import protocol as p
from deepagents.backends.utils import perform_string_replacement

from towpath_graphs._compat import show_as_text
from towpath_graphs.files.access import SCRATCH
from towpath_graphs.files.backend import JobBackend
from towpath_graphs.files.grep import Grep
from towpath_graphs.files.job_backend import IMAGES, MAX_IMAGE_BYTES
from towpath_graphs.files.lines import window
from towpath_graphs.sandbox.base import WORKSPACE, WRITABLE, is_in
from towpath_graphs.workspace.kept_files import MOST_FILE_BYTES, is_temporary
from towpath_graphs.workspace.stored_files import in_batches
from towpath_graphs.workspace.workspace import Refused, Workspace, current_workspace
from towpath_store.files.globs import matching
from towpath_store.files.job_path import JobPath
from towpath_store.files.text import with_plain_newlines

MOST_COMMAND_BYTES = 100_000
"""Linux takes no longer argument than 128 KiB."""
WHERE_TO_WRITE = "you can write only in /workspace/, /outputs/ and /tmp/"


class WorkspaceBackend(JobBackend, p.SandboxBackendProtocol):
    """A search with no path looks in `/workspace`, as a command would.

    `others` has every other path, and `routes` are its mounts. This is not one of those mounts, because deepagents
    tells the model of a `CompositeBackend` that its shell and its file tools see different paths.
    """

    def __init__(self, others: p.BackendProtocol, routes: Iterable[str]) -> None:
        super().__init__()
        self._others = others
        self._left_to_others = (*routes, *map(JobPath.for_model, SCRATCH))

    @property
    def id(self) -> str:
        return "workspace"

    async def aexecute(self, command: str, *, timeout: int | None = None) -> p.ExecuteResponse:
        if (workspace := current_workspace.get()) is None:
            raise NotImplementedError("Commands run only in a task of a job, on the host that has the job's files.")
        if "\0" in command or len(command.encode()) > MOST_COMMAND_BYTES:
            raise ValueError(f"A command has at most {MOST_COMMAND_BYTES:,} bytes and no NUL. Put the text in a file.")
        outcome = await workspace.execute(command, timeout)
        return p.ExecuteResponse(outcome.text, outcome.exit_code)

    def execute(self, command: str, *, timeout: int | None = None) -> p.ExecuteResponse:
        raise NotImplementedError("A workspace is async only.")

    async def als(self, path: str) -> p.LsResult:
        if not (workspace := _workspace_at(path)):
            listed = await self._others.als(path)
            if path.strip("/") or listed.entries is None or not current_workspace.get():
                return listed
            roots = {f"{folder}/": p.FileInfo(path=f"{folder}/", is_dir=True) for folder in WRITABLE}
            return p.LsResult(entries=list(({each["path"]: each for each in listed.entries} | roots).values()))
        folder, entries = f"{path.rstrip('/')}/", {}
        for each, size in (await _sizes(workspace, path)).items():
            name, slash, _ = each.removeprefix(folder).partition("/") if each.startswith(folder) else ("", "", "")
            shown = f"{folder}{name}/" if slash else each
            entries[shown] = p.FileInfo(path=shown, is_dir=True) if slash else _info(shown, size)
        return p.LsResult(entries=[entries[name] for name in sorted(entries)])

    async def aglob(self, pattern: str, path: str | None = None) -> p.GlobResult:
        if not (workspace := _workspace_at(folder := _searched(path, pattern))):
            return await self._others.aglob(pattern, path)
        try:
            return p.GlobResult(matches=[_info(*each) for each in (await _found(workspace, folder, pattern)).items()])
        except ValueError as error:
            return p.GlobResult(error=str(error))

    async def agrep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> p.GrepResult:
        if not (workspace := _workspace_at(folder := _searched(path, glob))):
            return await self._others.agrep(pattern, path, glob, max_count=max_count)
        try:
            grep, found = Grep(pattern, max_count), await _found(workspace, folder, glob)
            unread = set(found)
            for batch in in_batches([each for each in found if found[each] <= MOST_FILE_BYTES], found.__getitem__):
                files = await workspace.read(batch)
                texts = await asyncio.to_thread(_texts, {each: files[each].content for each in batch if each in files})
                await asyncio.to_thread(grep.add, texts)
                if grep.done:
                    return grep.result()
                unread -= texts.keys()
        except ValueError as error:
            return p.GrepResult(error=str(error))
        grep.skip(unread)
        return grep.result()

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> p.ReadResult:
        if not (workspace := _workspace_at(file_path)):
            return await self._others.aread(file_path, offset, limit)
        try:
            result = await self._read(workspace, file_path, offset, limit)
        except Refused as refusal:
            return p.ReadResult(error=f"{refusal}.")
        if result.file_data and result.file_data["encoding"] == "utf-8":
            show_as_text(file_path)
        return result

    async def awrite(self, file_path: str, content: str) -> p.WriteResult:
        if self._is_anothers(file_path):
            return await self._others.awrite(file_path, content)
        try:
            await _writable(file_path).write(file_path, content.encode(errors="replace"))
        except Refused as refusal:
            return p.WriteResult(error=f"Cannot write '{file_path}': {refusal}.")
        return p.WriteResult(path=file_path)

    async def aedit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> p.EditResult:
        if self._is_anothers(file_path):
            return await self._others.aedit(file_path, old_string, new_string, replace_all)
        try:
            count = await _writable(file_path).edit(file_path, partial(edited, old_string, new_string, replace_all))
        except Refused as refusal:
            return p.EditResult(error=f"Cannot edit '{file_path}': {str(refusal).rstrip('.')}.")
        return p.EditResult(path=file_path, occurrences=count)

    async def adelete(self, file_path: str) -> p.DeleteResult:
        if self._is_anothers(file_path):
            return await self._others.adelete(file_path)
        try:
            found = await _writable(file_path).delete(file_path.rstrip("/"))
        except Refused as refusal:
            return p.DeleteResult(error=f"Cannot delete '{file_path}': {refusal}.")
        return p.DeleteResult(path=file_path) if found else p.DeleteResult(error=f"File '{file_path}' not found")

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[p.FileUploadResponse]:
        return await self._others.aupload_files(files)

    async def adownload_files(self, paths: list[str]) -> list[p.FileDownloadResponse]:
        return await self._others.adownload_files(paths)

    def _is_anothers(self, path: str) -> bool:
        return current_workspace.get() is None or is_in(path, *self._left_to_others)

    async def _read(self, workspace: Workspace, path: str, offset: int, limit: int) -> p.ReadResult:
        """Text is shown as it is, since the agent may edit it. A document is shown as the job has read it."""
        if (file := (await workspace.read([path])).get(path)) is None:
            return p.ReadResult(error=f"File '{path}' not found")
        if path.lower().endswith(IMAGES) and len(file.content) <= MAX_IMAGE_BYTES:
            return p.ReadResult(file_data=p.FileData(content=b64encode(file.content).decode(), encoding="base64"))
        if not path.lower().endswith(".pdf") and (texts := await asyncio.to_thread(_texts, {path: file.content})):
            return await asyncio.to_thread(window, texts[path], offset, limit)
        if job_path := (await workspace.job_paths()).get(path):
            return await self._others.aread(JobPath.for_model(job_path), offset, limit)
        return p.ReadResult(error=f"Cannot read '{path}': it is not UTF-8 text. Use a command.")


def edited(old: str, new: str, replace_all: bool, content: bytes) -> tuple[bytes, int]:
    """The model has read plain line feeds. A file keeps its own, or its patch would change every line."""
    try:
        text = content.decode()
    except UnicodeDecodeError:
        raise Refused("it is not UTF-8 text. Use a command") from None
    if "\r\n" in text and (old not in text or text.count("\n") == text.count("\r\n")):
        old, new = (with_plain_newlines(each).replace("\n", "\r\n") for each in (old, new))
    if isinstance(replaced := perform_string_replacement(text, old, new, replace_all), str):
        raise Refused(replaced.removeprefix("Error: "))
    return replaced[0].encode(errors="replace"), replaced[1]


def _workspace_at(path: str) -> Workspace | None:
    return current_workspace.get() if is_in(path, *WRITABLE) else None


def _writable(path: str) -> Workspace:
    if workspace := _workspace_at(path):
        return workspace
    raise Refused(WHERE_TO_WRITE)


def _searched(path: str | None, pattern: str | None) -> str:
    if path and path.strip("/."):
        return path.rstrip("/")
    return "/" + pattern.split("/")[1] if pattern and pattern.startswith("/") else WORKSPACE


async def _sizes(workspace: Workspace, folder: str) -> dict[str, int]:
    return {path: size for path, size in sorted((await workspace.sizes()).items()) if is_in(path, folder)}


async def _found(workspace: Workspace, folder: str, pattern: str | None) -> dict[str, int]:
    """A search passes over caches, unless it starts in one."""
    sizes = await _sizes(workspace, folder)
    if not is_temporary(folder):
        sizes = {path: size for path, size in sizes.items() if not is_temporary(path)}
    if not pattern:
        return sizes
    relative = {path: path.removeprefix(f"{folder}/") if path != folder else path.rpartition("/")[2] for path in sizes}
    return {path: sizes[path] for path in await matching(pattern.removeprefix(folder), relative)}


def _texts(contents: dict[str, bytes]) -> dict[str, str]:
    texts = {}
    for path, content in contents.items():
        if b"\0" not in content:
            with suppress(UnicodeDecodeError):
                texts[path] = with_plain_newlines(content.decode("utf-8-sig"))
    return texts


def _info(path: str, size: int) -> p.FileInfo:
    return p.FileInfo(path=path, is_dir=False, size=size)
