"""The limits on what one job may bring. Each refusal names the setting that raises it."""

import io
import json
import re
from collections.abc import Iterator, Sequence
from typing import Any

import orjson

from towpath.models.spec import JobSpec
from towpath.settings import ApiSettings
from towpath_api.errors import Invalid, TooLarge
from towpath_store.files.job_files import Upload

REFERENCES = ("$ref", "$dynamicRef", "$recursiveRef")
MOST_CONTAINERS = 500_000
STRINGS = re.compile(rb'"(?:[^"\\]++|\\.)*+"?', re.DOTALL)


def too_large(what: str, setting: str, settings: ApiSettings) -> TooLarge:
    return TooLarge(f"{what} is larger than {getattr(settings, setting):,} bytes (TOWPATH_{setting.upper()}).")


def check_file_count(count: int, settings: ApiSettings) -> None:
    if count > settings.max_files:
        raise TooLarge(f"A job takes at most {settings.max_files:,} files (TOWPATH_MAX_FILES).")


def check_file_size(path: str, size: int, settings: ApiSettings) -> None:
    if size > settings.max_file_bytes:
        raise too_large(f"The file {path[:200]!r}", "max_file_bytes", settings)


def check_job(spec: JobSpec, uploads: Sequence[Upload], settings: ApiSettings) -> None:
    """Refuse a job that is past a limit, whichever way it came in. It opens each upload, so call it in a thread."""
    check_file_count(len(spec.inputs) + len(uploads), settings)
    check_value(spec.limits.model_dump(), "limits", settings)
    _check_size(spec.metadata, "metadata", "max_metadata_bytes", settings)
    _check_schema(spec.output_schema, "output_schema", settings)
    for each in filter(None, [spec.map, *(task.map for task in spec.tasks or [])]):
        _check_schema(each.item_schema, "map.schema", settings)
    total = 0
    for path, size in _sizes(spec, uploads):
        check_file_size(path, size, settings)
        if (total := total + size) > settings.max_upload_bytes:
            raise too_large("The sum of the job's files", "max_upload_bytes", settings)


def _check_size(value: Any, name: str, setting: str, settings: ApiSettings) -> None:
    check_value(value, name, settings)
    if len(json.dumps(value, ensure_ascii=False, separators=(",", ":")).encode()) > getattr(settings, setting):
        raise TooLarge(too_large(name, setting, settings).detail, name)


def _check_schema(schema: Any, name: str, settings: ApiSettings) -> None:
    _check_size(schema, name, "max_schema_bytes", settings)
    for part, _ in _parts(schema):
        for key in REFERENCES if isinstance(part, dict) else ():
            if isinstance(target := part.get(key), str) and not target.startswith("#"):
                raise Invalid(f"{name}: a {key} may only point inside the schema, not to {target[:200]!r}.", name)


def parse_json(text: str | bytes, settings: ApiSettings) -> Any:
    """A request's JSON. Counting its punctuation first keeps a small body from becoming a huge value."""
    data = text.encode() if isinstance(text, str) else text
    if len(data) > MOST_CONTAINERS and _containers(data) > MOST_CONTAINERS:
        raise TooLarge(f"The body has more than {MOST_CONTAINERS:,} JSON objects and arrays.")
    try:
        value = json.loads(data)
    except RecursionError as error:
        raise too_deep("The body", settings) from error
    except ValueError as error:
        raise Invalid(f"The body is not valid JSON: {error}") from error
    check_value(value, "The body", settings)
    return value


def _containers(data: bytes) -> int:
    outside = STRINGS.sub(b"", data)
    return outside.count(b"[") + outside.count(b"{")


def check_value(value: Any, name: str, settings: ApiSettings) -> None:
    """Refuse a value that is nested too deep, or that JSON in UTF-8 cannot hold."""
    if any(depth > settings.max_job_json_depth for _, depth in _parts(value)):
        raise too_deep(name, settings)
    try:
        json.dumps(value, allow_nan=False)
        orjson.dumps(value)  # as hosts store it
    except (ValueError, orjson.JSONEncodeError) as error:
        raise Invalid(f"{name} holds NaN, a number past 64 bits or text that is not valid Unicode.") from error


def too_deep(name: str, settings: ApiSettings) -> Invalid:
    return Invalid(f"{name} is nested more than {settings.max_job_json_depth} deep (TOWPATH_MAX_JOB_JSON_DEPTH).")


def _parts(value: Any) -> Iterator[tuple[Any, int]]:
    """Each object and array in a value, with its depth."""
    level, depth = [value], 0
    while level := [part for part in level if isinstance(part, dict | list)]:
        depth += 1
        yield from ((part, depth) for part in level)
        level = [inner for part in level for inner in (part.values() if isinstance(part, dict) else part)]


def _sizes(spec: JobSpec, uploads: Sequence[Upload]) -> Iterator[tuple[str, int]]:
    for path, text in spec.inputs.items():
        yield path, len(text.encode(errors="replace"))
    for upload in uploads:
        with upload.open() as stream:
            yield upload.path, stream.seek(0, io.SEEK_END)
