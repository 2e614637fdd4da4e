"""Checks that need no model and no code of the user's."""

import json
from typing import Any

import orjson

from towpath.models.result import Citation, Result
from towpath_graphs.delivery.checks.candidate import texts_of
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.schemas import misfits

MOST_PROBLEMS = 20


async def missing_files(paths: list[str], files: JobFiles) -> list[str]:
    """Each listed file must exist."""
    return [f"The file /{path} does not exist." for path in paths if await files.info(path) is None]


async def false_citations(citations: list[Citation], files: JobFiles) -> list[str]:
    """Each quote must begin on the cited line of that input. Only white space may differ."""
    texts = await texts_of(files, sorted({JobPath.input(citation.path) for citation in citations}))
    lines = {path: text.split("\n") for path, text in texts.items()}
    problems = (_citation_problem(citation, lines.get(JobPath.input(citation.path))) for citation in citations)
    return [problem for problem in problems if problem]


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


def _citation_problem(citation: Citation, lines: list[str] | None) -> str | None:
    place, quote = f"{citation.path}:{citation.line}", _squeezed(citation.quote)
    if lines is None:
        return f"{place}: there is no readable input file of that name."
    if not quote:
        return f"{place}: the quote is empty."
    if 1 <= citation.line <= len(lines) and _begins_on(lines, citation.line - 1, quote):
        return None
    elsewhere = next((number for number, line in enumerate(lines, 1) if quote in _squeezed(line)), None)
    hint = f"it is on line {elsewhere}" if elsewhere else "copy it exactly from the file"
    return f"{place}: the quote {citation.quote[:120]!r} is not there; {hint}."


def _begins_on(lines: list[str], index: int, quote: str) -> bool:
    first = passage = _squeezed(lines[index])
    for following in range(index + 1, len(lines)):
        if len(passage) >= len(first) + len(quote):
            break
        passage = f"{passage} {_squeezed(lines[following])}".strip()
    return 0 <= passage.find(quote) < len(first)


def _squeezed(text: str) -> str:
    return " ".join(text.split())
