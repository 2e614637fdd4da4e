"""Where a candidate result comes from: `submit_result`, structured output, plain text, or a plan's tasks."""

import json
import unicodedata
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any, Literal

from langchain.agents.structured_output import AutoStrategy, ProviderStrategy, ToolStrategy
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool
from langgraph.types import Command
from pydantic import BaseModel, Field, TypeAdapter
from pydantic_core import to_jsonable_python

from towpath.models.result import Citation, Result
from towpath_graphs.delivery.checks.candidate import texts_of
from towpath_graphs.finder.passages import best_passages, render_passages
from towpath_graphs.model.reasoning_tags import without_reasoning
from towpath_graphs.tasks.state import OPEN, tasks_of
from towpath_store.files.job_files import JobFiles
from towpath_store.files.job_path import JobPath
from towpath_store.task_record import TaskRecord


class CitedQuote(BaseModel):
    """A quote from an input file. `path` is as it was submitted, and lines count from 1."""

    path: str
    line: int
    quote: str


class SubmitResultArgs(BaseModel):
    """Deliver the job's result. It is checked first, and you are told if it is refused."""

    text: str = Field("", description="The complete answer, in Markdown.")
    data: Any = Field(None, description="The JSON value, if the job has an output schema.")
    files: list[str] = Field(
        default_factory=list, description="Paths of files to deliver as they are, in /outputs/ or /tasks/."
    )
    citations: list[CitedQuote] = Field(
        default_factory=list, description="Exact quotes from /inputs/ with their lines."
    )
    outcome: Literal["complete", "partial", "blocked"] = Field(
        "complete", description="partial: some of the job is not done. blocked: it cannot be done. Say why in text."
    )


async def _submit(runtime: ToolRuntime, **submitted: Any) -> Command[Any]:
    waiting = sum(task["status"] in OPEN for task in tasks_of(runtime.state).values())
    text = f"Not delivered: {waiting} task(s) are open. Submit again once they end." if waiting else "Submitted."
    reply = ToolMessage(text, tool_call_id=runtime.tool_call_id, name=submit_result.name)
    return Command(update={"messages": [reply], "job_candidate": to_jsonable_python(submitted)})


submit_result = StructuredTool.from_function(
    name="submit_result",
    description=SubmitResultArgs.__doc__,
    coroutine=_submit,
    args_schema=SubmitResultArgs,
    infer_schema=False,
    return_direct=True,
)


def stated_outcome(state: Mapping[str, Any]) -> str:
    """The `outcome` that the model submitted."""
    return str((state.get("job_candidate") or {}).get("outcome", "complete"))


async def from_model(state: Mapping[str, Any], files: JobFiles, schema: dict[str, Any] | None) -> Result:
    """The result that the model gave. Where data is wanted and none was given, text that is JSON counts as the data."""
    last, structured = state["messages"][-1], state.get("structured_response")
    if (submitted := state.get("job_candidate")) is not None:
        result = Result.model_validate({"text": "", **submitted})
        result.text = without_reasoning(result.text)
        result.data = without_reasoning(result.data) if isinstance(result.data, str) else result.data
    else:
        result = Result(text=last.text if isinstance(last, AIMessage) and structured is None else "")
    if structured is not None:
        result.data = to_jsonable_python(structured)
    if schema is not None and schema.get("type") != "string":
        result.data = parsed_json(result.text if result.data is None else result.data, result.data)
    if not result.text.strip() and result.data is not None:
        result.text = json.dumps(result.data, ensure_ascii=False, indent=2)
    result.files = list(dict.fromkeys(_spelled(path) for path in result.files))
    if result.citations:
        citable = await files.citable()
        for citation in result.citations:
            page = await files.web.newest(citation.path.partition("#")[0]) if "://" in citation.path else None
            citation.path = page.path if page else _as_submitted(citation.path, citable.keys())
    return result


async def from_plan(records: list[TaskRecord], files: JobFiles, schema: dict[str, Any] | None) -> Result:
    """The results of a plan's tasks in its order, with scored passages merged and the best first.

    A result that a later task has used is left out.
    """
    used = {need for record in records if record.phase == "succeeded" for need in record.needs}
    records = [record for record in records if record.id not in used]
    parts, citations = [], []
    if ranked := [record for record in records if record.passages is not None]:
        best = best_passages(passage for record in ranked for passage in record.passages or [])
        parts.append(render_passages(best))
        citations = [Citation(path=each.path, line=each.line, quote=each.quote) for each in best]
    written = [record for record in records if record.passages is None]
    long = [
        record.result_file
        for record in written
        if record.result_file and record.result_chars > len(record.result or "")
    ]
    whole = await texts_of(files, long)
    texts = [without_reasoning(whole.get(record.result_file or "", record.result or "")) for record in written]
    for record, text in zip(written, texts, strict=True):
        own_file = record.inputs and len(record.inputs) == 1 and len(records) > 1
        heading = f"## {record.inputs[0]}\n\n" if record.inputs and own_file else ""
        parts.append(heading + (text if record.phase == "succeeded" else f"(Task {record.index + 1} was cancelled.)"))
    data = None
    if schema is not None:
        values = [parsed_json(text, text) for text in texts]
        data = values[0] if len(values) == 1 and schema.get("type") != "array" else values
    return Result(text="\n\n".join(parts), data=data, citations=citations)


def format_schema(response_format: Any) -> dict[str, Any] | None:
    """The JSON Schema of a `response_format`, which `submit_result` and plain text would otherwise get round."""
    if response_format is None:
        return None
    given: Any = (
        response_format.schema
        if isinstance(response_format, ToolStrategy | ProviderStrategy | AutoStrategy)
        else response_format
    )
    return given if isinstance(given, dict) else TypeAdapter(given).json_schema()


def parsed_json(value: Any, otherwise: Any) -> Any:
    if isinstance(value, str):
        with suppress(ValueError):
            return json.loads(value.strip().removeprefix("```json").strip("`"))
    return otherwise


def _as_submitted(cited: str, inputs: Collection[str]) -> str:
    """A model may cite a file by its place under /inputs/, and a PDF by the name of its text."""
    path = _spelled(cited)
    inside = JobPath.input_name(path)
    guesses = [inside, path] if cited.startswith("/") else [path, inside]
    if inside.lower().endswith(".pdf.txt"):
        guesses.append(inside.removesuffix(".txt"))
    return next((guess for guess in guesses if guess in inputs), inside)


def _spelled(path: str) -> str:
    return unicodedata.normalize("NFC", path).removeprefix("./").lstrip("/")
