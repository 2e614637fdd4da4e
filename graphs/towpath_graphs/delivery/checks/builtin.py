"""Checks that need no model and no code of the user's."""

import json
from typing import Any

import orjson

from towpath.models.result import Result
from towpath_store.files.job_files import JobFiles
from towpath_store.schemas import misfits

MOST_PROBLEMS = 20


async def missing_files(paths: list[str], files: JobFiles) -> list[str]:
    """Each listed file must exist."""
    return [f"The file /{path} does not exist." for path in paths if await files.info(path) is None]


def odd_numbers(data: Any) -> list[str]:
    """Storing would turn these into null or a string, after the checks had passed them as numbers."""
    try:
        json.dumps(data, allow_nan=False)
        orjson.dumps(data)
    except (ValueError, orjson.JSONEncodeError) as error:
        return [f"The data cannot be stored as it is ({error}). Give such a value as a string."]
    return []


async def schema_problems(result: Result, schema: dict[str, Any]) -> list[str]:
    """`data` must fit the job's output schema."""
    problems = [f"data{each.place}: {each.message}" for each in await misfits(result.data, schema, MOST_PROBLEMS)]
    if not problems and result.data is None and result.text.strip() != "null":  # null fits a schema with no `type`
        return ["No data was given. If null is meant, give the text null."]
    return problems
