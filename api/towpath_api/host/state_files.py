"""Files to and from a graph that cannot reach the job's store, in deepagents' `files` state key."""

import base64
import logging
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any

from towpath.paths import clean_path
from towpath_api.errors import TooLarge
from towpath_store.files.input_index import InputFile
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.task_record import TaskRecord

log = logging.getLogger(__name__)

MOST_CHARS = 16_000_000


async def inputs_for(record: TaskRecord, files: JobFiles) -> dict[str, dict[str, str]]:
    """The text of a task's share of the inputs, of the files of the tasks it needs, and of others that it names."""
    share = None if record.inputs is None else {JobPath.input(path) for path in record.inputs}
    paths = [info.path for info in await files.listing(JobPath.INPUTS) if share is None or info.path in share]
    if record.needs or f"{JobPath.TASKS}/" in record.description:
        paths += [info.path for info in await files.listing(JobPath.TASKS) if _is_given(record, info.path)]
    now, state_files, size = datetime.now(UTC).isoformat(), {}, 0
    for path in paths:
        if (text := await files.text(path)) is not None:
            if (size := size + len(text)) > MOST_CHARS:
                raise TooLarge(f"A remote task takes at most {MOST_CHARS:,} characters of input. Give it a share.")
            state_files[JobPath.for_model(path)] = {
                "content": text,
                "encoding": "utf-8",
                "created_at": now,
                "modified_at": now,
            }
    return state_files


async def share_of(record: TaskRecord, files: JobFiles) -> list[InputFile]:
    share = None if record.inputs is None else {JobPath.input(path) for path in record.inputs}
    return [file for file in await files.inputs.all() if share is None or file.path in share]


def files_in(values: Mapping[str, Any]) -> dict[str, bytes]:
    """The files in a thread's state, by relative path."""
    found = {}
    stored = values.get("files")
    for path, data in stored.items() if isinstance(stored, dict) else ():
        content = data.get("content") if isinstance(data, dict) else data
        try:
            text = "\n".join(content) if isinstance(content, list) else content
            packed = isinstance(data, dict) and data.get("encoding") == "base64"
            if isinstance(text, str):
                found[clean_path(path.lstrip("/"))] = (
                    base64.b64decode(text) if packed else text.encode(errors="replace")
                )
        except (ValueError, TypeError) as error:
            log.warning("A file in a task's state was left out: %s", error)
    return found


async def import_task_files(record: TaskRecord, values: Mapping[str, Any], files: JobFiles) -> None:
    """Copy the files that a task wrote in its state into its folder."""
    folder = JobPath.task_file(record.id, "")
    for path, content in files_in(values).items():
        if not JobPath.is_input(path) and not (JobPath.is_task_file(path) and _is_given(record, path)):
            await files.write(folder + path.removeprefix(folder), content)


def _is_given(record: TaskRecord, task_file: str) -> bool:
    return task_file in record.description or JobPath.task_of(task_file) in record.needs
