"""What a job delivers, and the proof of it."""

from datetime import datetime
from typing import Any, Literal

from pydantic import BaseModel, Field

from towpath.models.decision import Decision

Outcome = Literal["complete", "partial"]


class Citation(BaseModel):
    """A quote from an input, whose `path` is as it was submitted, or from a page in `web/`. Lines count from 1."""

    path: str
    line: int
    quote: str
    # Left out when there is none, so that a result from before this field keeps its hash.
    page: int | None = Field(
        default=None, description="The page or slide, if the file has them.", exclude_if=lambda page: page is None
    )
    url: str | None = Field(default=None, description="Where a web page came from.", exclude_if=lambda url: url is None)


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
    command: str | None = Field(
        default=None, description="The job's `check`, if this is that check.", exclude_if=lambda given: given is None
    )
    exit_code: int | None = Field(
        default=None, description="The command's exit status.", exclude_if=lambda given: given is None
    )


class WebPage(BaseModel):
    """A job's copy of a web page. `url` is where any redirects ended."""

    url: str
    fetched_at: datetime
    sha256: str


class Receipt(BaseModel):
    """The stored proof of delivery. `digest` is the SHA-256 that binds the hashes and `web` together."""

    version: int = 1
    job_id: str
    issued_at: datetime
    result: Result
    checks: list[Check]
    result_sha256: str
    inputs: dict[str, str]
    outputs: dict[str, str]
    digest: str
    # A receipt from before these fields is shown as it was issued, without them.
    web: dict[str, WebPage] = Field(
        default_factory=dict, description="The pages that the job fetched, by path.", exclude_if=lambda web: not web
    )
    outcome: Outcome | None = Field(default=None, exclude_if=lambda outcome: outcome is None)
    gaps: list[str] = Field(default_factory=list, description="Why it is partial.", exclude_if=lambda gaps: not gaps)
    replaces: str | None = Field(
        default=None, description="The digest of the receipt before a retry.", exclude_if=lambda digest: digest is None
    )
    decisions: list[Decision] = Field(default_factory=list, exclude_if=lambda decisions: not decisions)
    decisions_digest: str | None = Field(
        default=None, description="The SHA-256 that binds `decisions` to `digest`.", exclude_if=lambda given: not given
    )


class FileInfo(BaseModel):
    """One file of a job. `path` starts with `inputs/`, `web/`, `tasks/` or `outputs/`."""

    path: str
    size: int
    sha256: str
    problem: str | None = Field(None, description="Why the file cannot be read as text, if it cannot.")
    warnings: list[str] = Field(default_factory=list, description="What was left out of its text.")
    pages: int | None = Field(None, description="How many pages or slides it has, if its format has them.")
    container: str | None = Field(None, description="The path of the archive or message that it was unpacked from.")
    url: str | None = Field(default=None, description="Where a web page came from.", exclude_if=lambda url: url is None)
    fetched_at: datetime | None = Field(default=None, description="When it did.", exclude_if=lambda at: at is None)


class FileText(BaseModel):
    """A file's text as agents read it, and as citations count its lines."""

    path: str
    text: str | None = Field(description="Null if nothing could be read. The warnings then say why.")
    warnings: list[str] = Field(default_factory=list, description="What was left out.")
    format: str | None = Field(None, description="Such as `text`, `pdf`, `image` or `docx`.")
    page_starts: list[int] = Field(default_factory=list, description="The line on which each page or slide starts.")
    ocr_pages: list[int] = Field(default_factory=list, description="The pages that were read by OCR.")


class FileList(BaseModel):
    """The body of `GET /v1/jobs/{id}/files`."""

    items: list[FileInfo]
