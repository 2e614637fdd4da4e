"""What a user submits."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, field_validator, model_validator

from towpath.models.stages import check_needs
from towpath.paths import clean_path

MOST_FIELDS = 500


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Text = Annotated[str, Field(max_length=200_000), AfterValidator(_not_blank)]
Command = Annotated[str, Field(max_length=10_000, pattern=r"^[^\x00]*$"), AfterValidator(_not_blank)]
InputPath = Annotated[str, AfterValidator(clean_path)]
PlanId = Annotated[str, Field(max_length=100, pattern=r"^\w[\w .-]*$", coerce_numbers_to_str=True)]


class Strict(BaseModel):
    """A request body: an unknown key is an error, so a misspelt option is never ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Limits(Strict):
    """Limits over a job's whole tree of tasks."""

    max_tokens: int = Field(50_000_000, gt=0, description="Input and output tokens of every model call.")
    max_cost_usd: float | None = Field(None, gt=0, description="Cost in US dollars. Needs models with known prices.")
    max_seconds: float = Field(7 * 86_400, gt=0, description="Wall time, except while all waits for input.")
    max_tasks: int = Field(10_000, gt=0, description="Tasks, nested ones included.")
    max_parallel: int = Field(16, gt=0, description="Tasks, or items of a map, that run at once.")
    task_seconds: float = Field(86_400, gt=0, description="Time that one task may run.")
    task_retries: int = Field(2, ge=0, le=100, description="Automatic retries of a failed task.")


class MapSpec(Strict):
    """Asks the prompt of each file, or of each row of one, and delivers a table."""

    model_config = ConfigDict(serialize_by_alias=True, validate_by_name=True)

    rows: InputPath | None = Field(default=None, description="An input that is CSV, TSV, XLSX or JSON Lines.")
    files: str | None = Field(default=None, max_length=1_000, description="Or a glob over the inputs. By default, all.")
    item_schema: dict[str, Any] = Field(alias="schema", description="Its properties are the new columns.")
    cite: bool = Field(default=False, description="Each value that is not null needs a quote from its item.")
    worker: Text | None = Field(default=None, description="Takes each item as a task, in place of one model call.")
    sample: int | None = Field(default=None, gt=0, description="Do only this many items, and estimate the whole.")
    reuse: bool | None = Field(default=None, description="Take stored answers. By default, unless there is a worker.")

    @property
    def reuses(self) -> bool:
        return self.worker is None if self.reuse is None else self.reuse

    @model_validator(mode="after")
    def _has_items_and_fields(self) -> Self:
        if self.rows and self.files:
            raise ValueError("give either rows or files, not both")
        fields = self.item_schema.get("properties")
        if (
            self.item_schema.get("type", "object") != "object"
            or not isinstance(fields, dict)
            or not all(fields or [""])
        ):
            raise ValueError('schema must be an object with named properties, as in {"properties": {"label": {}}}')
        if len(fields) > MOST_FIELDS:
            raise ValueError(f"schema can have at most {MOST_FIELDS} properties")
        return self


class PlannedTask(Strict):
    """One entry of a job's own task list."""

    worker: Text = Field("", description="A task with `map` has none.", exclude_if=lambda worker: not worker)
    description: Text
    inputs: list[InputPath] | None = Field(None, description="The task's share of the files. By default, all.")
    id: PlanId | None = Field(default=None, description="Its name in `needs`.", exclude_if=lambda name: name is None)
    needs: list[PlanId] = Field(
        default_factory=list,
        description="The tasks that must succeed before it starts. It is given their results.",
        exclude_if=lambda needs: not needs,
    )
    map: MapSpec | None = Field(default=None, description="`description` is its prompt.", exclude_if=lambda m: not m)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.worker) == bool(self.map):
            raise ValueError("give either worker or map. A map names its own worker, if it has one")
        return self


class JobSpec(Strict):
    """The body of `POST /v1/jobs`."""

    model_config = ConfigDict(
        json_schema_extra={
            "examples": [
                {
                    "prompt": "Which of these contracts renew by themselves?",
                    "inputs": {"contracts/a.md": "This contract renews each year unless either side objects."},
                }
            ]
        }
    )

    prompt: Text
    inputs: dict[str, str] = Field(default_factory=dict, description="Text files, by path.")
    folders: list[Text] = Field(
        default_factory=list,
        max_length=100,
        exclude_if=lambda folders: not folders,  # the released client refuses a schedule whose job has a new key
        description="Folders that the server names in TOWPATH_FOLDERS. Their files are taken when the job starts.",
    )
    tasks: list[PlannedTask] | None = Field(None, min_length=1, description="Makes it a planned job.")
    each: str | None = Field(None, description="A worker. Makes a planned job with one task for each input file.")
    map: MapSpec | None = Field(default=None, description="Makes it a map.", exclude_if=lambda given: not given)
    after: str | None = Field(None, description="A finished job whose inputs and result this one starts from.")
    synthesize: bool = Field(True, description="Whether a model turns a plan's task results into one answer.")
    model: str | None = Field(None, max_length=200, description="`provider:model`, in place of the server's model.")
    rubric: list[Text] = Field(default_factory=list, max_length=100)
    output_schema: dict[str, Any] | None = Field(None, description="A JSON Schema that `result.data` must fit.")
    check: Command | None = Field(
        None,
        exclude_if=lambda check: check is None,
        description="A shell command that must succeed in a fresh copy of the inputs, with the job's patch applied.",
    )
    limits: Limits = Field(default_factory=Limits)
    ask: bool = Field(
        default=False, description="The supervisor may ask you questions.", exclude_if=lambda ask: not ask
    )
    web: bool = Field(
        default=False,
        description="Its agents may fetch and cite pages from the sites in the server's TOWPATH_WEB_ALLOW.",
        exclude_if=lambda web: not web,
    )
    webhook: str | None = Field(None, max_length=2_000)
    notify: list[Text] = Field(
        default_factory=list,
        max_length=20,
        exclude_if=lambda names: not names,
        description="Channels that the server names in TOWPATH_NOTIFY. Each is told when the job needs input or ends.",
    )
    metadata: dict[str, JsonValue] = Field(default_factory=dict, max_length=64)

    @field_validator("tasks")
    @classmethod
    def _needs_can_be_met(cls, tasks: list[PlannedTask] | None) -> list[PlannedTask] | None:
        """A map whose `rows` is the id of another map reads that one's table, and so needs it."""
        tables = {task.id for task in tasks or [] if task.id and task.map}
        tasks = tasks and [
            task.model_copy(update={"needs": [*task.needs, rows]})
            if task.map and (rows := task.map.rows) and rows in tables and rows not in task.needs
            else task
            for task in tasks
        ]
        check_needs([(task.id, task.needs) for task in tasks or []])
        return tasks

    @model_validator(mode="after")
    def _one_plan(self) -> Self:
        if self.tasks and self.each:
            raise ValueError("give either tasks or each, not both")
        given = {"tasks": self.tasks, "each": self.each, "rubric": self.rubric, "output_schema": self.output_schema}
        given["check"] = self.check
        if self.map and (other := next((name for name, value in given.items() if value not in (None, [])), None)):
            raise ValueError(f"a job with map cannot have {other}. Make the map one of the job's tasks")
        return self
