"""Takes a job's inputs from the folders that `TOWPATH_FOLDERS` names."""

import asyncio
import os
import stat
from collections.abc import Collection, Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

from towpath.local_files import left_out_notes, walk_folder
from towpath.paths import check_tree, clean_path
from towpath.settings import ApiSettings
from towpath_api.errors import Invalid
from towpath_api.quotas.sizes import check_file_count, too_large
from towpath_store.files.blobs import BlobStore, Content
from towpath_store.files.chunks import BATCH
from towpath_store.files.input_index import InputFile
from towpath_store.files.job_path import JobPath
from towpath_store.files.new_inputs import new_inputs

BATCH_BYTES = 16 * 2**20
BAD_NAME, SAME_NAME = "names that a job cannot hold", "names that differ from another only in their spelling"
TOO_LARGE = "larger than TOWPATH_MAX_FILE_BYTES"


def check_folders(folders: Sequence[str], names: Collection[str], settings: ApiSettings) -> None:
    """Refuse a folder that the server does not have, or whose name an input has too."""
    if unknown := next((name for name in folders if name not in settings.folders), None):
        known = ", ".join(settings.folders) or "none"
        raise Invalid(f"There is no folder named {unknown[:100]!r}. Those in TOWPATH_FOLDERS are: {known}.")
    if both := next((name for name in names if name.partition("/")[0] in folders), None):
        raise Invalid(f"The input {both!r} would lie in the folder {both.partition('/')[0]!r}. Give it another path.")


async def take_folders(
    blobs: BlobStore, folders: Sequence[str], others: Sequence[InputFile], settings: ApiSettings
) -> tuple[list[InputFile], list[str]]:
    """Store the folders' files as they are now. Return them, and warnings on what was left out."""
    check_folders(folders, (), settings)
    reader, taken = FolderReader(settings, others), []
    for name in dict.fromkeys(folders):
        await asyncio.to_thread(reader.add, name)
    batches = reader.batches()
    while batch := await asyncio.to_thread(next, batches, None):
        taken += await new_inputs(blobs, batch)
    return taken, reader.warnings()


class FolderReader:
    """Finds files by the rules of `--input`, within the limits of a submission. Its methods block."""

    def __init__(self, settings: ApiSettings, others: Sequence[InputFile]) -> None:
        self._settings = settings
        self._others = len(others)
        self._other_bytes = self._found_bytes = sum(file.original.size for file in others)
        self._found: dict[str, tuple[Path, Path]] = {}
        self._left_out: dict[str, list[str]] = {}
        self._empty: list[str] = []

    def add(self, folder: str) -> None:
        """List a folder. Raises a `Problem` if it cannot be listed, or passes a limit."""
        before = len(self._found)
        try:
            root = self._settings.folders[folder].expanduser().resolve()
            for local, reason in walk_folder(root):
                name = f"{folder}/{local.relative_to(root).as_posix()}"
                if reason := reason or self._add_file(name, root, local):
                    self._left_out.setdefault(reason, []).append(name)
            check_tree(self._found)
        except OSError as error:
            raise Invalid(f"The folder {folder!r} cannot be listed on the server: {error.strerror}.") from error
        except (ValueError, RecursionError) as error:
            raise Invalid(f"The folder {folder!r} cannot be taken: {error}.") from error
        if len(self._found) == before:
            self._empty.append(folder)

    def batches(self) -> Iterator[dict[str, Content]]:
        """Each file is read once, so one that is being changed is still stored under its own hash."""
        batch: dict[str, Content] = {}
        total = self._other_bytes
        for name, (root, local) in self._found.items():
            if (content := self._content(name, root, local)) is not None:
                self._check_total(total := total + len(content))
                batch[JobPath.input(name)] = Content.of(content)
            if len(batch) == BATCH or sum(each.size for each in batch.values()) > BATCH_BYTES:
                yield batch
                batch = {}
        yield batch

    def warnings(self) -> list[str]:
        empty = [f"The folder {folder!r} has no files to take." for folder in self._empty]
        return empty + left_out_notes(self._left_out, {})

    def _add_file(self, name: str, root: Path, local: Path) -> str | None:
        """Return why the file is left out, if it is."""
        try:
            name = JobPath.input_name(clean_path(JobPath.input(name)))
            size = local.stat().st_size
        except ValueError:
            return BAD_NAME
        except OSError as error:
            return _cause(error)
        if name in self._found:
            return SAME_NAME
        if size > self._settings.max_file_bytes:
            return TOO_LARGE
        self._found[name], self._found_bytes = (root, local), self._found_bytes + size
        check_file_count(self._others + len(self._found), self._settings)
        self._check_total(self._found_bytes)
        return None

    def _content(self, name: str, root: Path, local: Path) -> bytes | None:
        try:
            if (content := read_inside(root, local, self._settings.max_file_bytes)) is not None:
                return content
            reason = TOO_LARGE
        except OSError as error:
            reason = _cause(error)
        self._left_out.setdefault(reason, []).append(name)
        return None

    def _check_total(self, size: int) -> None:
        if size > self._settings.max_upload_bytes:
            raise too_large("The sum of the job's files", "max_upload_bytes", self._settings)


def read_inside(root: Path, path: Path, most_bytes: int) -> bytes | None:
    """A regular file's content, or None if it is too large. Raises `OSError` if the path now leads out of `root`.

    Each step from the root is opened without following a link, so none can be swapped for one meanwhile.
    """
    if not (target := Path(os.path.realpath(path))).is_relative_to(root):
        raise OSError(None, "it leads out of the folder")
    with ExitStack() as opened:
        descriptor = None
        for part in (str(root), *target.relative_to(root).parts):
            descriptor = os.open(part, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=descriptor)
            opened.callback(os.close, descriptor)
        assert descriptor is not None
        if not stat.S_ISREG((status := os.fstat(descriptor)).st_mode):
            raise OSError(None, "it is not a regular file")
        if status.st_size > most_bytes:
            return None
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return file.read(status.st_size)


def _cause(error: OSError) -> str:
    return f"cannot be opened: {error.strerror}"
