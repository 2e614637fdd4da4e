"""The running job's owner's memory or skills, as a deepagents backend."""

import asyncio

from deepagents.backends import protocol as p
from deepagents.backends.utils import perform_string_replacement

from towpath_graphs.files.grep import grep_texts
from towpath_graphs.files.lines import window
from towpath_graphs.runtime.context import current_run
from towpath_store.files.globs import matching
from towpath_store.owner_documents import Collection, DocumentStore

NO_OWNER = "this run belongs to no job, so it has no owner"


async def owner_documents(kind: Collection) -> DocumentStore | None:
    """None outside a job, as on a remote host."""
    run = await current_run()
    return DocumentStore(run.store, run.job_key.owner, kind) if run else None


class DocumentBackend(p.BackendProtocol):
    """The stock `StoreBackend` would let an agent store what the API refuses."""

    def __init__(self, kind: Collection) -> None:
        self._kind = kind

    async def als(self, path: str) -> p.LsResult:
        folder = path.rstrip("/") + "/"
        names = {"".join(at.removeprefix(folder).partition("/")[:2]) for at in await self._texts(path) if at != path}
        return p.LsResult(entries=[p.FileInfo(path=folder + name, is_dir=name[-1] == "/") for name in sorted(names)])

    async def aglob(self, pattern: str, path: str | None = None) -> p.GlobResult:
        try:
            return p.GlobResult(matches=[p.FileInfo(path=at, is_dir=False) for at in await self._texts(path, pattern)])
        except ValueError as error:
            return p.GlobResult(error=str(error))

    async def agrep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> p.GrepResult:
        try:
            return await asyncio.to_thread(grep_texts, await self._texts(path, glob), pattern, max_count)
        except ValueError as error:
            return p.GrepResult(error=str(error))

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> p.ReadResult:
        text = await self._text(file_path)
        return p.ReadResult(error=f"File '{file_path}' not found") if text is None else window(text, offset, limit)

    async def awrite(self, file_path: str, content: str) -> p.WriteResult:
        try:
            if not (document_store := await owner_documents(self._kind)):
                raise ValueError(NO_OWNER)
            await document_store.put(file_path.lstrip("/"), content)
        except ValueError as error:
            return p.WriteResult(error=f"Not saved: {error}.")
        return p.WriteResult(path=file_path)

    async def aedit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> p.EditResult:
        if (text := await self._text(file_path)) is None:
            return p.EditResult(error=f"Error: File '{file_path}' not found")
        if isinstance(edited := perform_string_replacement(text, old_string, new_string, replace_all), str):
            return p.EditResult(error=edited)
        error = (await self.awrite(file_path, edited[0])).error
        return p.EditResult(error=error) if error else p.EditResult(path=file_path, occurrences=edited[1])

    async def adelete(self, file_path: str) -> p.DeleteResult:
        if await self._text(file_path) is None or not (document_store := await owner_documents(self._kind)):
            return p.DeleteResult(error=f"File '{file_path}' not found")
        await document_store.delete(file_path.lstrip("/"))
        return p.DeleteResult(path=file_path)

    async def adownload_files(self, paths: list[str]) -> list[p.FileDownloadResponse]:
        return [
            p.FileDownloadResponse(path, error=p.FILE_NOT_FOUND)
            if (text := await self._text(path)) is None
            else p.FileDownloadResponse(path, text.encode())
            for path in paths
        ]

    async def _text(self, path: str) -> str | None:
        try:
            document = (document_store := await owner_documents(self._kind)) and await document_store.get(
                path.lstrip("/")
            )
        except ValueError:
            return None
        return document.text if document else None

    async def _texts(self, path: str | None, pattern: str | None = None) -> dict[str, str]:
        document_store, folder = await owner_documents(self._kind), (path or "").rstrip("/") + "/"
        texts = {f"/{each.path}": each.text for each in (await document_store.documents() if document_store else [])}
        inside = {at: at[len(folder) :] or at for at in texts if f"{at}/".startswith(folder)}
        return {at: texts[at] for at in (await matching(pattern, inside) if pattern else inside)}
