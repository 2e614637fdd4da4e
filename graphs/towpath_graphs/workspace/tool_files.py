"""Lets a tool or a plain graph read and save a job's files, byte for byte."""

from towpath.paths import check_tree, clean_path
from towpath_graphs.files.access import FileAccess
from towpath_graphs.runtime.context import RunContext, current_run
from towpath_graphs.sandbox.base import OUTPUTS, WRITABLE, is_in
from towpath_graphs.workspace.workspace import current_workspace
from towpath_store.files.job_path import JobPath


async def read_bytes(path: str) -> bytes:
    """A file's original bytes. Raises `FileNotFoundError` if there is none that this task may read.

    `path` is one that the model uses, such as `/inputs/a.xlsx`, one that `save_file` returned, or an input's name.
    """
    access = FileAccess(await _run("read_bytes"))
    if (workspace := current_workspace.get()) and is_in(path, *WRITABLE):
        if file := (await workspace.read([path])).get(path):
            return file.content
    else:
        located = access.locate(path)
        for guess in [located] if path.startswith("/") else [JobPath.input(located), located]:
            if await access.info(guess):
                return await access.original(guess)
    raise FileNotFoundError(f"The job has no file {path!r}.")


async def save_file(path: str, content: bytes | str) -> str:
    """Save a file in this task's folder, or in `/outputs/` from the supervisor. Returns the path to deliver.

    `path` is a name such as `charts/sales.png`, with or without that folder or `/outputs/` before it.
    """
    run = await _run("save_file")
    name = clean_path(_name_in(run.folder, path))
    saved = f"{run.folder}/{name}"
    if workspace := current_workspace.get():
        data = content.encode(errors="replace") if isinstance(content, str) else content
        await workspace.write(f"{OUTPUTS}/{name}", data, once=False)
    else:
        files = run.job_store.files
        check_tree([saved, *(info.path for info in await files.listing(run.folder))])
        await files.write(saved, content)
    return JobPath.for_model(saved)


def _name_in(folder: str, path: str) -> str:
    given = JobPath.from_model(path)
    for own in (f"{folder}/", f"{JobPath.OUTPUTS}/"):
        if given.startswith(own):
            return given.removeprefix(own)
    if path.startswith("/"):
        raise ValueError(f"Cannot save {path!r}: this agent can save files only in /{folder}/.")
    return path


async def _run(caller: str) -> RunContext:
    if (run := await current_run()) is None:
        raise RuntimeError(f"{caller} works only in a job, on the host that has the job's files.")
    return run
