"""The file tools of one thread of a job. Paths here are the model's, such as `/inputs/a.md`."""

import asyncio
from base64 import b64encode

from deepagents.backends import protocol as p
from deepagents.backends.utils import perform_string_replacement

from towpath.models.result import FileInfo
from towpath.paths import check_tree
from towpath_graphs.files.access import FileAccess, is_scratch
from towpath_graphs.files.grep import Grep
from towpath_graphs.files.lines import window
from towpath_graphs.runtime.context import RunContext
from towpath_store.files.globs import matching
from towpath_store.files.text import with_plain_newlines

MAX_IMAGE_BYTES = 5 * 2**20
IMAGES = (".png", ".jpg", ".jpeg", ".gif", ".webp")


class RunBackend(p.BackendProtocol):
    """A deepagents backend on a job's files, for one run."""

    def __init__(self, run: RunContext) -> None:
        self._view = FileAccess(run)

    async def als(self, path: str) -> p.LsResult:
        try:
            found = await self._under(path, scratch=True)
        except ValueError as error:
            return p.LsResult(error=str(error))
        folder = _folder(path)
        entries: dict[str, p.FileInfo] = {}
        for shown, info in found.items():
            name, slash, _ = shown.removeprefix(folder).partition("/")
            if slash and shown.startswith(folder):
                entries[f"{folder}{name}/"] = p.FileInfo(path=f"{folder}{name}/", is_dir=True)
            else:
                entries[shown] = p.FileInfo(path=shown, is_dir=False, size=info.size)
        own = f"/{self._view.run.folder}/"
        if own.startswith(folder) and own != folder:
            step = f"{folder}{own.removeprefix(folder).split('/')[0]}/"
            entries[step] = p.FileInfo(path=step, is_dir=True)
        return p.LsResult(entries=[entries[name] for name in sorted(entries)])

    async def aglob(self, pattern: str, path: str | None = None) -> p.GlobResult:
        try:
            found = await self._matching(path, pattern)
        except ValueError as error:
            return p.GlobResult(error=str(error))
        return p.GlobResult(matches=[p.FileInfo(path=at, is_dir=False, size=info.size) for at, info in found.items()])

    async def agrep(
        self, pattern: str, path: str | None = None, glob: str | None = None, *, max_count: int | None = None
    ) -> p.GrepResult:
        try:
            grep, found = Grep(pattern, max_count), await self._matching(path, glob)
        except ValueError as error:
            return p.GrepResult(error=str(error))
        shown = {info.path: at for at, info in found.items() if not info.problem}
        async for batch in self._view.files.text_batches(shown):
            await asyncio.to_thread(grep.add, {shown[at]: text for at, text in batch.items()})
            if grep.done:
                break
        grep.skip(at for at, info in found.items() if info.problem)
        return grep.result()

    async def aread(self, file_path: str, offset: int = 0, limit: int = 2000) -> p.ReadResult:
        name = file_path.lower()
        info = await self._info(file_path)
        if info is None:
            return p.ReadResult(error=f"File '{file_path}' not found")
        # An image that OCR has read comes as text, which can be cited. The tool adds the image itself.
        if name.endswith(IMAGES) and info.problem and info.size <= MAX_IMAGE_BYTES:
            image = b64encode(await self._view.original(info.path)).decode()
            return p.ReadResult(file_data=p.FileData(content=image, encoding="base64"))
        if info.problem:
            return p.ReadResult(error=f"Cannot read '{file_path}'. {info.problem}")
        return await asyncio.to_thread(window, await self._view.files.text(info.path) or "", offset, limit)

    async def awrite(self, file_path: str, content: str) -> p.WriteResult:
        error = await self._write(file_path, content)
        return p.WriteResult(error=error, path=None if error else file_path)

    async def aedit(self, file_path: str, old_string: str, new_string: str, replace_all: bool = False) -> p.EditResult:
        if refusal := self._view.refusal(file_path):
            return p.EditResult(error=refusal)
        if (info := await self._info(file_path)) is None:
            return p.EditResult(error=f"Error: File '{file_path}' not found")
        try:
            content = (await self._view.original(info.path)).decode()
        except UnicodeDecodeError:
            return p.EditResult(error=f"Error: '{file_path}' is not UTF-8 text, so it cannot be edited.")
        # The model has read plain line feeds; the summariser passes the original.
        content = content if old_string in content else with_plain_newlines(content)
        edited = perform_string_replacement(content, old_string, new_string, replace_all)
        if isinstance(edited, str):
            return p.EditResult(error=edited)
        await self._view.files.write(info.path, edited[0])
        return p.EditResult(path=file_path, occurrences=edited[1])

    async def adelete(self, file_path: str) -> p.DeleteResult:
        if refusal := self._view.refusal(file_path):
            return p.DeleteResult(error=refusal)
        found = await self._under(file_path, scratch=True)
        for info in found.values():
            await self._view.files.remove(info.path)
        return p.DeleteResult(path=file_path) if found else p.DeleteResult(error=f"File '{file_path}' not found")

    async def aupload_files(self, files: list[tuple[str, bytes]]) -> list[p.FileUploadResponse]:
        return [p.FileUploadResponse(path, await self._write(path, content)) for path, content in files]

    async def adownload_files(self, paths: list[str]) -> list[p.FileDownloadResponse]:
        return [
            p.FileDownloadResponse(path, await self._view.original(info.path))
            if (info := await self._info(path))
            else p.FileDownloadResponse(path, error=p.FILE_NOT_FOUND)
            for path in paths
        ]

    async def _write(self, path: str, content: bytes | str) -> str | None:
        if refusal := self._view.refusal(path):
            return refusal
        located = self._view.locate(path)
        try:
            if not is_scratch(located):
                paths = [info.path for info in await self._view.files.listing(self._view.run.folder)]
                check_tree([located, *(each for each in paths if _nested(each, located))])
            await self._view.files.write(located, content)
        except ValueError as error:
            return f"Cannot write there: {error}."
        return None

    async def _info(self, path: str) -> FileInfo | None:
        try:
            return await self._view.info(self._view.locate(path))
        except ValueError:
            return None

    async def _under(self, path: str | None, *, scratch: bool) -> dict[str, FileInfo]:
        """Files by the path that the model knows. Scratch files repeat the others, so a wide search skips them."""
        root, folder = self._view.locate(path), _folder(path)
        scratch = scratch or is_scratch(root)
        return {
            (folder + info.path.removeprefix(root).lstrip("/")).rstrip("/"): info
            for info in await self._view.under(root)
            if scratch or not is_scratch(info.path)
        }

    async def _matching(self, path: str | None, pattern: str | None) -> dict[str, FileInfo]:
        found = await self._under(path, scratch=False)
        return await _filter(found, _folder(path), pattern) if pattern else found


def _nested(one: str, other: str) -> bool:
    return one.startswith(f"{other}/") or other.startswith(f"{one}/")


def _folder(path: str | None) -> str:
    return "/" + "".join(f"{part}/" for part in (path or "").split("/") if part not in ("", "."))


async def _filter(found: dict[str, FileInfo], folder: str, pattern: str) -> dict[str, FileInfo]:
    relative = {
        path: path.removeprefix(folder) if path.startswith(folder) else path.rpartition("/")[2] for path in found
    }
    pattern = pattern.removeprefix(folder.rstrip("/")) if pattern.startswith(folder) else pattern
    return {path: found[path] for path in await matching(pattern, relative)}
