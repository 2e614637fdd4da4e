"""What a user submits."""

from typing import Annotated, Any, Self

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, JsonValue, model_validator

from towpath.paths import clean_path


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be empty")
    return text


Text = Annotated[str, Field(max_length=200_000), AfterValidator(_not_blank)]
InputPath = Annotated[str, AfterValidator(clean_path)]


class Strict(BaseModel):
    """A request body: an unknown key is an error, so a misspelt option is never ignored."""

    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Limits(Strict):
    """Limits over a job's whole tree of tasks."""

    max_tokens: int = Field(50_000_000, gt=0, description="Input and output tokens of every model call.")
    max_cost_usd: float | None = Field(None, gt=0, description="Cost in US dollars. Needs models with known prices.")
    max_seconds: float = Field(7 * 86_400, gt=0, description="Wall time, not counting time spent in needs_input.")
    max_tasks: int = Field(10_000, gt=0, description="Tasks, nested ones included.")
    max_parallel: int = Field(16, gt=0, description="Tasks that run at once. The rest wait their turn.")
    task_seconds: float = Field(86_400, gt=0, description="Time that one task may run.")
    task_retries: int = Field(2, ge=0, le=100, description="Automatic retries of a failed task.")


class PlannedTask(Strict):
    """One entry of a job's own task list."""

    worker: Text
    description: Text
    inputs: list[InputPath] | None = Field(None, description="The task's share of the files. By default, all.")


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
    after: str | None = Field(None, description="A finished job whose inputs and result this one starts from.")
    synthesize: bool = Field(True, description="Whether a model turns a plan's task results into one answer.")
    model: str | None = Field(None, max_length=200, description="`provider:model`, in place of the server's model.")
    rubric: list[Text] = Field(default_factory=list, max_length=100)
    output_schema: dict[str, Any] | None = Field(None, description="A JSON Schema that `result.data` must fit.")
    limits: Limits = Field(default_factory=Limits)
    webhook: str | None = Field(None, max_length=2_000)
    metadata: dict[str, JsonValue] = Field(default_factory=dict, max_length=64)

    @model_validator(mode="after")
    def _one_plan(self) -> Self:
        if self.tasks and self.each:
            raise ValueError("give either tasks or each, not both")
        return self
