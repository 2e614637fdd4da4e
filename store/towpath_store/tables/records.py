"""The stored form of a map: a manifest, pages of items, and an answer for each item that has been asked."""

from bisect import bisect_right
from collections.abc import Iterable
from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from towpath.models.job import Usage
from towpath.models.result import Citation
from towpath.models.table import Row
from towpath_store.commands import derive_id
from towpath_store.map_request import MapRequest, field_names
from towpath_store.tables.placeholders import cell_text

PATH_COLUMN = "path"


class Item(NamedTuple):
    """A file, or a row of one. `digest` covers all that the model is shown of it."""

    key: int | str
    cells: list[Any]
    digest: str = ""
    line: int = 1
    problem: str | None = None
    """Why it cannot be asked."""


class Quote(NamedTuple):
    """The source's own words. For a row, `line` is worked out when it is read, since rows move."""

    text: str
    line: int
    page: int | None = None


class Answer(BaseModel):
    """How one item ended. `usage` and `seconds` are what it took when it was asked, by whichever job."""

    index: int
    digest: str
    data: dict[str, Any] | None = None
    evidence: dict[str, list[Quote]] = Field(default_factory=dict)
    error: str | None = None
    attempt: int = Field(default=1, description="Of its task. A later attempt asks a failed item again.")
    reused: bool = False
    usage: Usage = Field(default_factory=Usage)
    seconds: float = 0


class Manifest(BaseModel):
    """What is fixed once a map has read its items."""

    request: MapRequest
    question: str = Field(description="A hash of all that decides an answer, but for the item.")
    context: str = Field(default="", description="What every item is given beside the prompt.")
    columns: list[str]
    source: str | None = Field(default=None, description="How citations name the file of rows. Null for files.")
    source_sha256: str = ""
    cells_span_lines: bool = False
    notes: list[str] = Field(default_factory=list, description="What the reader of the rows left out.")
    items: int = Field(description="All that the input has.")
    total: int = Field(description="Those in the table, which are fewer in a sample.")
    starts: list[int] = Field(description="The index of each page's first item.")
    pending: list[int] = Field(description="How many of each page's items had no stored answer.")
    width: int = 1

    @property
    def fields(self) -> list[str]:
        return field_names(self.request.spec.item_schema)

    @property
    def reused(self) -> int:
        return self.total - sum(self.pending)

    def page_of(self, index: int) -> int:
        return bisect_right(self.starts, index) - 1


class Page(NamedTuple):
    """Consecutive items, and the answers that they have so far, by index."""

    start: int
    items: list[Item]
    answers: dict[int, Answer]


def batch_id(map_id: str, page: int) -> str:
    return derive_id(map_id, "batch", page)


def item_task_id(map_id: str, index: int) -> str:
    """With a worker, each item is a task."""
    return derive_id(map_id, "item", index)


def best_answers(answers: Iterable[Answer]) -> dict[int, Answer]:
    """For each item its success, or else its newest failure."""
    return {each.index: each for each in sorted(answers, key=lambda each: (each.error is None, each.attempt))}


def rows_of(manifest: Manifest, page: Page) -> list[Row]:
    """One row for each item."""
    rows, fields = [], manifest.fields
    for index, item in enumerate(page.items, page.start):
        cells = dict(zip(manifest.columns, item.cells, strict=True))
        if (answer := page.answers.get(index)) is None:
            row = Row(index=index, key=item.key, status="pending", cells=cells)
        else:
            row = Row(
                index=index,
                key=item.key,
                status="failed" if answer.error else "succeeded",
                cells=cells,
                data=answer.data and {name: answer.data[name] for name in fields if name in answer.data},
                evidence={
                    name: [_citation(manifest, item, quote) for quote in answer.evidence[name]]
                    for name in fields
                    if name in answer.evidence
                },
                error=answer.error,
                reused=answer.reused,
            )
        rows.append(row)
    return rows


def _citation(manifest: Manifest, item: Item, quote: Quote) -> Citation:
    if manifest.source is None:
        return Citation(path=str(item.key), line=quote.line, quote=quote.text, page=quote.page)
    text = " ".join(map(cell_text, item.cells)) if manifest.cells_span_lines else ""
    line = item.line + text.count("\n", 0, max(text.find(quote.text), 0))
    return Citation(path=manifest.source, line=line, quote=quote.text)
