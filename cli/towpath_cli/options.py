"""Options that several commands share. Each group is a dataclass, which `grouped` spreads into a command's own."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

JOB, MAP, LIMITS, WHERE = "Job", "Map", "Limits", "Where"


def _option(panel: str, metavar: str, text: str, *names: str) -> Any:
    return Option(*names, metavar=metavar, help=text, rich_help_panel=panel)


Prompt = Annotated[
    str | None, Argument(help="What to do, unless --file says it. A dash reads it from stdin.", show_default=False)
]
RequireComplete = Annotated[bool, Option("--require-complete", help="Exit with 3 if the result is partial.")]
JobId = Annotated[str, Argument(metavar="JOB", help="The job's id, or a unique start of it.", show_default=False)]
TaskId = Annotated[str | None, Option("--task", metavar="TASK", help="One task: its id, or a unique start of it.")]
AsJson = Annotated[bool, Option("--json", help="Print JSON.")]
Config = Annotated[
    Path | None,
    _option(WHERE, "FILE", "The project. By default ./langgraph.json, else the packaged one.", "--config"),
]
DataDir = Annotated[
    Path | None,
    _option(WHERE, "DIR", "Where jobs are stored. By default TOWPATH_DATA_DIR, else your data folder.", "--data-dir"),
]


@dataclasses.dataclass(frozen=True)
class ServerOptions:
    """Which server a command talks to."""

    url: Annotated[str | None, _option(WHERE, "URL", "A server to use. By default TOWPATH_URL.", "--url")] = None
    data_dir: DataDir = None
    config: Config = None


@dataclasses.dataclass(frozen=True)
class LimitOptions:
    """The fields of `Limits`."""

    max_tokens: Annotated[int | None, _option(LIMITS, "N", "Tokens of all model calls together.")] = None
    max_cost_usd: Annotated[float | None, _option(LIMITS, "USD", "Cost of all model calls together.")] = None
    max_seconds: Annotated[float | None, _option(LIMITS, "S", "Wall time, not counting waits for you.")] = None
    max_tasks: Annotated[int | None, _option(LIMITS, "N", "Tasks in all.")] = None
    max_parallel: Annotated[int | None, _option(LIMITS, "N", "Tasks that run at once.")] = None
    task_seconds: Annotated[float | None, _option(LIMITS, "S", "Time for one task.")] = None
    task_retries: Annotated[int | None, _option(LIMITS, "N", "Automatic retries of a failed task.")] = None

    def given(self) -> dict[str, float]:
        """The limits that were set."""
        return {name: value for name, value in vars(self).items() if value is not None}


Metadata = Annotated[list[str] | None, _option(JOB, "K=V", "A label to find jobs by. Repeatable.", "--meta")]


@dataclasses.dataclass(frozen=True)
class JobFlags:
    """What a job is given besides its prompt and limits."""

    file: Annotated[
        Path | None, _option(JOB, "FILE", "The job as YAML or JSON. Other options override it.", "--file", "-f")
    ] = None
    inputs: Annotated[
        list[Path] | None, _option(JOB, "PATH", "A file or folder to work on. Repeatable.", "--input", "-i")
    ] = None
    folders: Annotated[
        list[str] | None,
        _option(JOB, "NAME", "A folder that the server names in TOWPATH_FOLDERS. Repeatable.", "--folder"),
    ] = None
    model: Annotated[str | None, _option(JOB, "PROVIDER:NAME", "A model in place of TOWPATH_MODEL.", "--model")] = None
    each: Annotated[str | None, _option(JOB, "WORKER", "Give this worker one task for each input file.")] = None
    synthesize: Annotated[
        bool | None, Option(help="Have the model merge a plan's results, as it does by default.", rich_help_panel=JOB)
    ] = None
    ask: Annotated[bool | None, Option(help="Let the supervisor put questions to you.", rich_help_panel=JOB)] = None
    web: Annotated[bool | None, Option(help="Let its agents fetch and cite web pages.", rich_help_panel=JOB)] = None
    rubric: Annotated[list[str] | None, _option(JOB, "TEXT", "What the result must meet. Repeatable.")] = None
    schema: Annotated[Path | None, _option(JOB, "FILE", "A JSON Schema that the result's data must fit.")] = None
    check: Annotated[str | None, _option(JOB, "COMMAND", "Must succeed on the inputs, with the job's patch.")] = None
    webhook: Annotated[str | None, _option(JOB, "URL", "Called when the job ends or needs input.")] = None
    notify: Annotated[
        list[str] | None, _option(JOB, "NAME", "A channel in TOWPATH_NOTIFY to tell at those times. Repeatable.")
    ] = None
    meta: Metadata = None
    after: Annotated[str | None, _option(JOB, "JOB", "Start from a finished job's inputs and result.")] = None


FIELD_HELP = (
    "A new column, as NAME:TYPE:DESCRIPTION. The type is text (the default), integer, number, boolean, date, "
    "a choice such as low,high, or list. Repeatable."
)


@dataclasses.dataclass(frozen=True)
class MapFlags:
    """The keys of `MapSpec`."""

    fields: Annotated[list[str] | None, _option(MAP, "FIELD", FIELD_HELP, "--field")] = None
    item_schema: Annotated[Path | None, _option(MAP, "FILE", "Or a JSON Schema that each answer must fit.")] = None
    rows: Annotated[
        str | None, _option(MAP, "FILE", "Ask of each row of this CSV, TSV, XLSX or JSON Lines file.", "--rows")
    ] = None
    files: Annotated[str | None, _option(MAP, "GLOB", "Ask of each input that matches. By default, of all.")] = None
    cite: Annotated[bool | None, Option(help="Require a checked quote for each value.", rich_help_panel=MAP)] = None
    worker: Annotated[str | None, _option(MAP, "NAME", "Give each item to this worker, with its tools.")] = None
    sample: Annotated[int | None, _option(MAP, "N", "Do only this many items, and estimate the whole.")] = None
    reuse: Annotated[
        bool | None, Option(help="Take stored answers, as is the default with no --worker.", rich_help_panel=MAP)
    ] = None


def grouped(command: Callable[..., None], without: Collection[str] = ()) -> Callable[..., None]:
    """Show Typer each dataclass parameter as its fields but those in `without`, and hand the command the dataclass."""
    own = inspect.signature(command).parameters.values()
    groups: dict[str, Any] = {each.name: each.annotation for each in own if dataclasses.is_dataclass(each.annotation)}
    spread = [each for each in own if each.name not in groups]
    for group in groups.values():
        spread += (each for each in inspect.signature(group).parameters.values() if each.name not in without)

    @functools.wraps(command)
    def call(**values: Any) -> None:
        for name, group in groups.items():
            shown = [field.name for field in dataclasses.fields(group) if field.name not in without]
            values[name] = group(**{field: values.pop(field) for field in shown})
        command(**values)

    parameters = [each.replace(kind=inspect.Parameter.KEYWORD_ONLY) for each in spread]
    call.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {each.name: each.annotation for each in parameters}
    return call
