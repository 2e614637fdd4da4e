"""A job's files, under the paths of the files API: `inputs/...`, `web/...`, `tasks/<id>/...` and `outputs/...`.

Inputs are blobs, which the owner's jobs share. Files that agents write or fetch are stored with the job.
"""

import asyncio
from collections.abc import AsyncIterator, Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from typing import BinaryIO, NamedTuple

from towpath.models.result import FileInfo
from towpath.paths import check_tree, clean_path
from towpath_store.files.blobs import Blob, BlobStore, Content
from towpath_store.files.chunks import CHUNK_BYTES, FileHeader, batches
from towpath_store.files.input_index import InputFile, InputIndex
from towpath_store.files.input_reader import InputReader
from towpath_store.files.job_path import JobPath
from towpath_store.files.new_inputs import new_inputs
from towpath_store.files.reading_cache import ReadingCache
from towpath_store.files.web_pages import WebPages
from towpath_store.files.written_files import WrittenFiles
from towpath_store.kv import KeyValueStore, Value
from towpath_store.namespaces import FileNamespaces, JobKey
from towpath_store.reading import Reading, ReadWarning, shared_pool
from towpath_store.reading.text import too_large


class Upload(NamedTuple):
    """An input on its way in. `path` is not yet under `inputs/`. `open` starts from the beginning each time."""

    path: str
    open: Callable[[], BinaryIO]


class JobFiles:
    """The files of one job. Inputs have one writer at a time; written files may have any number."""

    def __init__(self, store: KeyValueStore, job_key: JobKey) -> None:
        namespaces = FileNamespaces(job_key)
        self.blobs = BlobStore(store, job_key.owner, job_key.job)
        self.inputs = InputIndex(store, namespaces.inputs)
        self._written = WrittenFiles(store, namespaces)
        self.web = WebPages(self._written)
        self._job_id = job_key.job

    async def store_inputs(self, uploads: Iterable[Upload]) -> list[FileInfo]:
        """Add inputs and read them now. A bad or repeated path raises `ValueError` before anything is stored."""
        added = await self.store_contents(await asyncio.to_thread(scan_uploads, uploads))
        if unread := [file for file in added if file.unread]:
            others = [file for file in await self.inputs.all() if not file.unread]
            read = await InputReader(ReadingCache(shared_pool()), self.blobs).read(unread, others)
            await self.inputs.put_read(read)
            added = list({file.path: file for file in (*added, *read)}.values())
        return [file.info for file in added]

    async def store_contents(
        self, contents: Sequence[tuple[str, Content]], texts: Collection[str] = ()
    ) -> list[InputFile]:
        """Add what `scan_uploads` returned, and leave its documents unread. See `new_inputs` for `texts`."""
        paths = await self._new_paths([name for name, _ in contents])
        by_path = dict(zip(paths, (content for _, content in contents), strict=True))
        added = await new_inputs(self.blobs, by_path, set(map(JobPath.input, texts)))
        await self.inputs.put(added)
        return added

    async def store_held(self, blobs: Mapping[str, Blob], *, held_by: str) -> None:
        """Add, unread and by name, originals that another holder of this owner keeps."""
        paths = await self._new_paths(list(blobs))
        await self.blobs.hold(blobs.values(), held_by=held_by)
        pairs = zip(paths, blobs.values(), strict=True)
        await self.inputs.put([InputFile(path=path, original=blob, unread=True) for path, blob in pairs])

    async def copy_from(self, other: "JobFiles", names: Mapping[str, str]) -> list[FileInfo]:
        """Add files of another job of this owner as inputs, with the texts that they have there.

        `names` maps its paths to input names. Raises `FileNotFoundError` if a file is missing, or is deleted meanwhile.
        """
        paths = dict(zip(names, await self._new_paths(list(names.values())), strict=True))
        shared = await other.inputs.find(paths)
        await self.blobs.hold([file.original for file in shared.values()], held_by=other._job_id)
        added = [file.model_copy(update={"path": paths[source]}) for source, file in shared.items()]
        for source in [source for source in paths if source not in shared]:
            added.append(await self._copy_written(other._written, source, paths[source]))
        await self.inputs.put(added)
        return [file.info for file in added]

    async def listing(self, folder: str = "") -> list[FileInfo]:
        """The files in a folder at any depth, sorted by path. No contents are loaded."""
        parts = [part for part in folder.split("/") if part]
        found: list[FileInfo] = []
        if parts[:1] in ([], [JobPath.INPUTS]):
            found += [file.info for file in await self.inputs.all()] or await self._written.format_1_inputs()
        if parts[:1] != [JobPath.INPUTS]:
            found += await self._written.listing(parts)
        prefix = "".join(f"{part}/" for part in parts)
        return sorted((info for info in found if info.path.startswith(prefix)), key=lambda info: info.path)

    async def citable(self) -> dict[str, FileInfo]:
        """The inputs and the web pages, by the names that citations give them."""
        found = [*await self.listing(JobPath.WEB), *await self.listing(JobPath.INPUTS)]
        return {JobPath.input_name(info.path): info for info in found}

    async def info(self, path: str) -> FileInfo | None:
        """What is known of a file, or None if there is no such file."""
        file = await self._find(path)
        return file.info if file else None

    async def text(self, path: str) -> str | None:
        """A file's text with plain line feeds, or None if it is missing or cannot be read as text."""
        return (await self.texts([path])).get(path)

    async def texts(self, paths: Iterable[str]) -> dict[str, str]:
        """The texts of those of the files that have one, by path."""
        return {path: text async for batch in self.text_batches(paths) for path, text in batch.items()}

    async def text_batches(self, paths: Iterable[str]) -> AsyncIterator[dict[str, str]]:
        """As `texts`, a few megabytes or one large file at a time."""
        cleaned = _cleaned(paths)
        inputs = await self.inputs.find([path for path in cleaned.values() if JobPath.is_input(path)])
        for batch in batches(list(cleaned.items())):
            blobs = {given: blob for given, path in batch if path in inputs and (blob := inputs[path].text)}
            small = {given: blob for given, blob in blobs.items() if blob.size <= CHUNK_BYTES}
            ready = dict(zip(small, await self.blobs.read_many(list(small.values())), strict=True))
            headers = await self._written.headers([path for _, path in batch if path not in inputs])
            texts: dict[str, str] = {}
            for given, path in batch:
                if given in blobs:
                    texts[given] = (ready[given] if given in ready else await self.blobs.read(blobs[given])).decode()
                elif (header := headers.get(path)) and header.text:
                    texts[given] = (await self._written.read(header, header.text)).decode()
                if len(texts.get(given, "")) > CHUNK_BYTES:
                    yield texts
                    texts = {}
            yield texts

    async def reading(self, path: str, *, text: bool = True) -> Reading | None:
        """A file's text, pages and warnings, or None if there is no such file. `text=False` leaves the text out."""
        return (await self.readings([path], text=text)).get(path)

    async def readings(self, paths: Iterable[str], *, text: bool = True) -> dict[str, Reading]:
        """As `reading`, for those of the files that exist, by path."""
        cleaned = _cleaned(paths)
        inputs = await self.inputs.find([path for path in cleaned.values() if JobPath.is_input(path)])
        details = {path: file.reading for path, file in inputs.items()}
        for batch in batches([path for path in cleaned.values() if path not in inputs]):
            details |= {path: _details(header) for path, header in (await self._written.headers(batch)).items()}
        texts = await self.texts(cleaned) if text else {}
        return {
            given: Reading.from_json(texts.get(given), details[path])
            for given, path in cleaned.items()
            if path in details
        }

    async def page_image(self, path: str, page: int = 1, *, pixels: int = 1568) -> bytes:
        """One page of a PDF or an image as a PNG. Raises `Unreadable` or `FileNotFoundError`."""
        pool = shared_pool()
        if (info := await self.info(path)) and info.size > pool.settings.file_bytes:
            raise too_large(pool.settings)
        return await pool.render(b"".join([chunk async for chunk in self.chunks(path)]), page, pixels=pixels)

    async def chunks(self, path: str) -> AsyncIterator[bytes]:
        """A file's original, byte for byte. Raises `FileNotFoundError` if there is no such file."""
        if (file := await self._find(path)) is None:
            raise FileNotFoundError(f"the job has no file {path!r}")
        async for chunk in (
            self.blobs.chunks(file.original)
            if isinstance(file, InputFile)
            else self._written.chunks(file, file.original)
        ):
            yield chunk

    async def write(self, path: str, content: bytes | str, *, with_text: bool = True) -> FileInfo:
        """Create or replace a file in `tasks/<id>/` or `outputs/`. A small one costs two puts and no read."""
        return await self._written.write(_writable(path), content, with_text=with_text)

    async def remove(self, path: str) -> None:
        """Remove a written file, if it is there."""
        await self._written.remove(_writable(path))

    async def put_derived(self, values: Mapping[str, Value]) -> None:
        """Keep values that were worked out from this job's files. Other jobs do not see them."""
        await self._written.put_derived(values)

    async def get_derived(self, names: Sequence[str]) -> list[Value | None]:
        """What `put_derived` was given under these names."""
        return await self._written.get_derived(names)

    async def erase(self) -> None:
        """Remove the files, and the blobs that nobody else holds. If this is interrupted, call it again."""
        await self.inputs.erase()
        await self.blobs.release()
        await self._written.erase()

    async def _find(self, given: str) -> InputFile | FileHeader | None:
        if (path := _cleaned([given]).get(given)) is None:
            return None
        found = await self.inputs.find([path] if JobPath.is_input(path) else [])
        return found.get(path) or (await self._written.headers([path])).get(path)

    async def _new_paths(self, names: Sequence[str]) -> list[str]:
        return await asyncio.to_thread(new_input_paths, names, await self.listing(JobPath.INPUTS))

    async def _copy_written(self, written: WrittenFiles, source: str, path: str) -> InputFile:
        if (header := (await written.headers([source])).get(source)) is None:
            raise FileNotFoundError(f"the earlier job has no file {source!r}")
        [blob] = await self.blobs.put(
            [await asyncio.to_thread(Content.of, await written.read(header, header.original))]
        )
        text = blob if header.text else None
        if header.text and header.text != header.original:
            content = await asyncio.to_thread(Content.of, await written.read(header, header.text))
            text = (await self.blobs.put_derived(blob, "copied-text", content)).blob
        return InputFile(path=path, original=blob, text=text, reading=header.reading, unread=text is None)


def scan_uploads(uploads: Iterable[Upload]) -> list[tuple[str, Content]]:
    """Each upload's name and content. This reads them all, so keep it off the event loop."""
    return [(upload.path, Content.scan(upload.open)) for upload in uploads]


def new_input_paths(names: Sequence[str], known: Sequence[FileInfo] = ()) -> list[str]:
    """The paths under `inputs/`. Raises `ValueError` unless they can all be stored beside those that are `known`."""
    taken = {info.path for info in known}
    paths = [clean_path(JobPath.input(clean_path(name))) for name in names]
    for path in paths:
        if path in taken:
            raise ValueError(f"two inputs have the path {JobPath.input_name(path)!r}")
        taken.add(path)
    check_tree([JobPath.input_name(path) for path in taken])
    return paths


def _cleaned(paths: Iterable[str]) -> dict[str, str]:
    """The clean spelling of each path that has one."""
    cleaned = {}
    for path in paths:
        with suppress(ValueError):
            cleaned[path] = clean_path(path)
    return cleaned


def _writable(path: str) -> str:
    path = clean_path(path)
    if not JobPath.is_output(path) and not JobPath.is_task_file(path):
        raise ValueError(f"the path {path!r} is in neither outputs/ nor tasks/<id>/")
    return path


def _details(header: FileHeader) -> Value:
    """A header of format 1 says only why its file has no text."""
    if header.reading or not header.info.problem:
        return header.reading
    return Reading(None, (ReadWarning("unsupported", header.info.problem),)).to_json()
