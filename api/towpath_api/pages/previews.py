"""What a page shows of a file that an agent wrote. It is always data: nothing in the file can run or load."""

import csv
import io
from itertools import islice
from pathlib import PurePosixPath
from typing import Literal, NamedTuple

from towpath.models.result import FileInfo
from towpath_store.files.job_path import JobPath

Kind = Literal["image", "table", "workbook", "patch"]

IMAGE_TYPES = {
    ".png": "image/png",
    ".jpg": "image/jpeg",
    ".jpeg": "image/jpeg",
    ".gif": "image/gif",
    ".webp": "image/webp",
}
"""Raster formats only. An SVG can hold a script."""
TEXT_KINDS: dict[str, Kind] = {
    ".csv": "table",
    ".tsv": "table",
    ".xlsx": "workbook",
    ".patch": "patch",
    ".diff": "patch",
}
MOST_ROWS, MOST_COLUMNS, MOST_LINES, MOST_CHARS = 200, 50, 3_000, 1_000_000


class Excerpt(NamedTuple):
    """The start of a file. A row of a patch is the kind of the line, and then its text."""

    rows: list[list[str]]
    is_whole: bool


def suffix_of(path: str) -> str:
    return PurePosixPath(path).suffix.lower()


def kind_of(info: FileInfo) -> Kind | None:
    """Inputs and web pages have a page of their own."""
    if JobPath.is_input(info.path) or JobPath.is_web(info.path):
        return None
    if suffix_of(info.path) in IMAGE_TYPES:
        return "image"
    return None if info.problem else TEXT_KINDS.get(suffix_of(info.path))


def table_excerpt(path: str, text: str) -> Excerpt:
    """The header and the first rows."""
    reader = csv.reader(io.StringIO(text[:MOST_CHARS]), delimiter="\t" if suffix_of(path) == ".tsv" else ",")
    rows: list[list[str]] = []
    try:
        rows.extend(islice(filter(None, reader), MOST_ROWS + 2))
    except csv.Error:  # a cell that is too long
        return Excerpt([row[:MOST_COLUMNS] for row in rows], False)
    is_whole = len(rows) <= MOST_ROWS + 1 and len(text) <= MOST_CHARS and all(len(row) <= MOST_COLUMNS for row in rows)
    return Excerpt([row[:MOST_COLUMNS] for row in rows[: MOST_ROWS + 1]], is_whole)


def workbook_excerpt(text: str) -> Excerpt:
    """One row, with the first lines of the workbook's text, which is Markdown."""
    shown = "\n".join(text[: MOST_CHARS // 10].split("\n")[:MOST_ROWS])
    return Excerpt([[shown]], shown == text)


def patch_excerpt(text: str) -> Excerpt:
    """Only a hunk has added and removed lines, and a binary file's data is left out."""
    rows: list[list[str]] = []
    part = "header"
    for line in text.removesuffix("\n").split("\n"):
        if line.startswith("diff "):
            part = "header"
            rows.append(["file", line])
        elif line.startswith("@@") and part != "binary":
            part = "hunk"
            rows.append(["header", line])
        elif part != "binary":
            rows.append([{"+": "added", "-": "removed"}.get(line[:1], "same") if part == "hunk" else part, line])
            part = "binary" if part == "header" and line == "GIT binary patch" else part
        if len(rows) > MOST_LINES:
            return Excerpt(rows[:MOST_LINES], False)
    return Excerpt(rows, True)


def excerpt_of(info: FileInfo, text: str) -> Excerpt:
    if (kind := kind_of(info)) == "table":
        return table_excerpt(info.path, text)
    return workbook_excerpt(text) if kind == "workbook" else patch_excerpt(text)
