"""`start_map`, with which a supervisor starts a whole map as one task."""

from collections.abc import Collection
from typing import Any

from langchain.tools import ToolRuntime
from langchain_core.tools import BaseTool, StructuredTool, ToolException
from langgraph.types import Command
from pydantic import BaseModel, Field, ValidationError

from towpath.models.spec import MapSpec
from towpath_common.validation_text import validation_text
from towpath_graphs.tables import wording
from towpath_graphs.tables.prepare import read_input
from towpath_graphs.tasks.state import launched, tasks_of
from towpath_graphs.tasks.tools import command_for, job_run, tool_reply
from towpath_store.commands import TaskLaunch
from towpath_store.files.job_path import JobPath
from towpath_store.map_request import MAP_WORKER, MapRequest, with_field_order
from towpath_store.schemas import schema_flaw


class StartMapArgs(BaseModel):
    prompt: str = Field(description="What to ask of each item. {column} takes a row's cell.")
    item_schema: dict[str, Any] = Field(alias="schema", description="JSON Schema of an object: the new columns.")
    rows: str | None = Field(None, description="The file of rows, or an earlier map's task id.")
    files: str | None = Field(None, description="Or a glob over the inputs. By default, all.")
    cite: bool = Field(False, description="Each value needs a checked quote.")
    worker: str | None = Field(None, description="Only if each item needs that worker's tools.")


def start_map_tool(workers: Collection[str]) -> BaseTool:
    async def start_map(runtime: ToolRuntime, **given: Any) -> Command[Any]:
        run = await job_run()
        try:
            request = await _request(given, workers, tasks_of(runtime.state))
            count = len((await read_input(run, request)).items)
        except ValidationError as error:
            raise ToolException(validation_text(error.errors())) from None
        except ValueError as error:
            raise ToolException(str(error)) from None
        command = command_for(run, runtime, kind="launch")
        command.launches = [
            TaskLaunch(
                id=command.id,
                worker=MAP_WORKER,
                graph_id=run.record.graph_id,
                description=request.prompt,
                inputs=run.record.inputs,
                update_strategy="enqueue",
                map=request,
            )
        ]
        await run.job_store.put_command(command)
        text = f"Started a map over {count:,} item(s). task_id: {command.id}"
        return tool_reply(runtime, text, {command.id: launched(command.id, MAP_WORKER, request.prompt)})

    return StructuredTool.from_function(
        coroutine=start_map,
        description=wording.START_MAP,
        args_schema=StartMapArgs,
        infer_schema=False,
        handle_tool_error=True,
    )


async def _request(given: dict[str, Any], workers: Collection[str], tasks: Collection[str]) -> MapRequest:
    prompt, rows, files = given.pop("prompt"), given.pop("rows", None), given.pop("files", None)
    table_of = next((part for part in (rows or "").split("/")[:3] if part in tasks), None)
    names = {"rows": JobPath.input_name(rows) if rows else None, "files": JobPath.input_name(files) if files else None}
    spec = MapSpec.model_validate(given | names | {"worker": given.get("worker") or None})
    if not prompt.strip():
        raise ValueError("A map needs a prompt.")
    if spec.worker and spec.worker not in workers:
        raise ValueError(f"There is no worker named {spec.worker!r}. The workers are: {', '.join(workers)}.")
    if flaw := await schema_flaw(spec.item_schema):
        raise ValueError(f"schema {flaw}")
    return MapRequest(prompt=prompt, spec=with_field_order(spec), table_of=table_of)
