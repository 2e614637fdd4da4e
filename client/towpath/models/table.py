"""The table that a map fills in."""

from typing import Any, Literal

from pydantic import BaseModel, Field

from towpath.models.result import Citation

RowStatus = Literal["pending", "succeeded", "failed"]
TableFormat = Literal["csv", "xlsx", "jsonl"]


class RowCounts(BaseModel):
    """How a job's rows stand. Those that are neither done nor failed are pending."""

    total: int = 0
    done: int = Field(default=0, description="Rows that succeeded, the reused ones among them.")
    failed: int = 0
    reused: int = Field(default=0, description="Rows whose answer was taken from an earlier job.")


class Estimate(BaseModel):
    """What all `items` would take, judged by a sample. `cost_usd` is null when the model has no known price."""

    tokens: int
    cost_usd: float | None = None
    seconds: float
    items: int


class Row(BaseModel):
    """One item and its answer."""

    index: int = Field(description="Its place in the table, from 0.")
    key: int | str = Field(description="The file's path as submitted, or the row's number, from 1.")
    status: RowStatus
    cells: dict[str, Any] = Field(default_factory=dict, description="The input's own columns, or the file's `path`.")
    data: dict[str, Any] | None = Field(default=None, description="A failed row has only the fields that passed.")
    evidence: dict[str, list[Citation]] = Field(default_factory=dict, description="By field.")
    error: str | None = None
    reused: bool = False


class RowList(BaseModel):
    """One page of a table's rows, in the order of the input."""

    items: list[Row]
    next: str | None = None
    columns: list[str] = Field(default_factory=list, description="The keys of `cells`, in order.")
    fields: list[str] = Field(default_factory=list, description="The keys of `data`, in order.")
