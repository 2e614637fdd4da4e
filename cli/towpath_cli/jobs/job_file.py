"""Reads a job from a YAML or JSON file."""

import json
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.constructor import SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError

from towpath_cli.errors import UsageError
from towpath_store.reading.text import BAD_BYTES, read_text

MOST_BYTES = 16 * 2**20
MOST_VALUES = 1_000_000
LISTS = ("inputs", "folders", "rubric", "needs", "notify")
"""The keys for which one text stands for a list of one."""
SCHEMAS = ("output_schema", "schema")
"""The keys for which a text is the path of a file."""


@dataclass(frozen=True)
class JobFile:
    """`values` are keys of the request. `paths` are local inputs, relative to `folder`."""

    values: dict[str, Any] = field(default_factory=dict)
    paths: list[str] = field(default_factory=list)
    folder: Path = Path()


def read_job_file(path: Path) -> JobFile:
    """Raises `UsageError` with the line or the key at fault."""
    document = _document(path)
    if not isinstance(document, dict):
        raise UsageError(f"{path} does not hold a job. It needs keys, such as `prompt: Summarise these files`.")
    values = _as_request(document, path.parent)
    if not isinstance(values.get("inputs"), list):
        return JobFile(values, folder=path.parent)
    paths = values.pop("inputs")
    if not all(isinstance(each, str | int) for each in paths):
        raise UsageError(f"In {path}, inputs must be a list of paths, or a mapping from each name to its text.")
    return JobFile(values, list(map(str, paths)), path.parent)


def _as_request(given: Any, folder: Path) -> Any:
    """The job, one of its tasks or a map, without the short forms that only a file has."""
    if not isinstance(given, dict):
        return given
    values = {key: value for key, value in given.items() if value is not None}
    for key, value in values.items():
        if key in LISTS and isinstance(value, str | int):
            values[key] = [value]
        elif key in SCHEMAS and isinstance(value, str):
            values[key] = _document(folder / value)
        elif key == "map":
            values[key] = _as_request(value, folder)
        elif key == "tasks" and isinstance(value, list):
            values[key] = [_as_request(task, folder) for task in value]
    return values


def _document(path: Path) -> Any:
    try:
        with path.open("rb") as file:
            content = file.read(MOST_BYTES + 1)
    except OSError as error:
        raise UsageError(f"Cannot read {path}: {error.strerror}.") from error
    if len(content) > MOST_BYTES:
        raise UsageError(f"{path} is larger than {MOST_BYTES >> 20} MB. Give long texts as input files.")
    if (reading := read_text(content)).text is None or BAD_BYTES in reading.warnings:
        raise UsageError(f"Cannot read {path}. {' '.join(each.message for each in reading.warnings)}")
    is_json = path.suffix.lower() == ".json"
    try:
        return json.loads(reading.text, object_pairs_hook=_unique) if is_json else _yaml(reading.text)
    except MarkedYAMLError as error:
        line = f" on line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise UsageError(f"{path} is not valid YAML{line}: {error.problem}.") from None
    except (YAMLError, ValueError, RecursionError) as error:
        raise UsageError(f"{path} is not valid {'JSON' if is_json else 'YAML'}: {error}.") from None


class _DatesAsText(SafeConstructor):
    """A request is JSON, which has no dates."""


_DatesAsText.add_constructor("tag:yaml.org,2002:timestamp", SafeConstructor.construct_yaml_str)


def _yaml(text: str) -> Any:
    """YAML 1.2, in which `no` is a word and a key that is given twice is an error."""
    parser = YAML(typ="safe", pure=True)
    parser.Constructor = _DatesAsText
    values = [document := parser.load(text)]
    for value in values:  # the list grows as it is read
        values += value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
        if len(values) > MOST_VALUES:
            raise ValueError(f"with its aliases written out, it has more than {MOST_VALUES:,} values")
    return document


def _unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        [(key, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {key!r} is given twice")
    return found
