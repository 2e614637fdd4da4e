"""Gives a form's files the names, and leaves out the files, that the command line would."""

from collections.abc import Mapping, Sequence
from pathlib import PurePosixPath

from pathspec import GitIgnoreSpec

from towpath.local_files import ignore_rules
from towpath_api.errors import Invalid
from towpath_store import bounded
from towpath_store.files.job_files import Upload

IGNORE_FILE = ".gitignore"
IGNORE_BYTES = 2**18
SECONDS = 3.0


def chosen(uploads: Sequence[Upload]) -> list[Upload]:
    """A browser sends all of a folder, and writes a quotation mark in a name as `%22`. This blocks."""
    files = [(PurePosixPath(upload.path.replace("%22", '"')), upload) for upload in uploads]
    contents = {}
    for path, upload in files:
        if path.name == IGNORE_FILE and len(path.parts) > 1:
            with upload.open() as stream:
                contents[path.parent] = stream.read(IGNORE_BYTES)
    paths = [path for path, _ in files]
    seconds = SECONDS + len(paths) / 1000
    try:
        taken = bounded.call(seconds, _taken, paths, contents) if contents else _taken(paths, {})
    except ValueError as error:
        why = f"applying its .gitignore files {error}" if isinstance(error, bounded.TooCostly) else error
        raise Invalid(f"The folder cannot be taken: {why}.", "files") from None
    return [Upload(str(path), upload.open) for path, upload in files if path in taken]


def _taken(paths: list[PurePosixPath], contents: Mapping[PurePosixPath, bytes]) -> set[PurePosixPath]:
    rules = {folder: ignore_rules(content) for folder, content in contents.items()}
    return {path for path in paths if not _left_out(path, rules)}


def _left_out(path: PurePosixPath, rules: Mapping[PurePosixPath, GitIgnoreSpec]) -> bool:
    """The first part of a path is what the user chose, and is always taken."""
    steps = [path, *path.parents][:-2]
    return any(
        (step.name.startswith(".") and step.name != "..") or _ignored(step, "" if step == path else "/", rules)
        for step in steps
    )


def _ignored(path: PurePosixPath, ending: str, rules: Mapping[PurePosixPath, GitIgnoreSpec]) -> bool:
    verdicts = (
        rules[base].check_file(f"{path.relative_to(base)}{ending}").include for base in path.parents if base in rules
    )
    return next((verdict for verdict in verdicts if verdict is not None), False)
