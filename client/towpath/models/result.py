"""What a job delivers, and the proof of it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field


class Citation(BaseModel):
    """A quote from an input file. `path` is as it was submitted, and lines count from 1."""

    path: str
    line: int
    quote: str
    # Left out when there is none, so that a result from before this field keeps its hash.
    page: int | None = Field(
        default=None, description="The page or slide, if the file has them.", exclude_if=lambda page: page is None
    )


class Passage(Citation):
    """A citation with a score that is comparable across the tasks of one job."""

    score: float


class Result(BaseModel):
    """A job's answer. `files` are paths of the files API, such as `outputs/report.md`."""

    text: str
    data: Any = None
    files: list[str] = Field(default_factory=list)
    citations: list[Citation] = Field(default_factory=list)
    verdict: Literal["passed", "unchecked"] = "unchecked"


class Check(BaseModel):
    """The verdict of one check on a candidate result."""

    name: str
    passed: bool
    problems: list[str] = Field(default_factory=list)


class Receipt(BaseModel):
    """The stored proof of delivery. `digest` is the SHA-256 that binds the three kinds of hash together."""

    version: int = 1
    job_id: str
    issued_at: datetime
    result: Result
    checks: list[Check]
    result_sha256: str
    inputs: dict[str, str]
    outputs: dict[str, str]
    digest: str


class FileInfo(BaseModel):
    """One file of a job. `path` starts with `inputs/`, `tasks/` or `outputs/`."""

    path: str
    size: int
    sha256: str
    problem: str | None = Field(None, description="Why the file cannot be read as text, if it cannot.")


class FileList(BaseModel):
    """The body of `GET /v1/jobs/{id}/files`."""

    items: list[FileInfo]
