"""What a notification says."""

import json
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote

from towpath.models.approval import Approval
from towpath.models.job import InputRequest, Job, Status
from towpath_api.notifications.plain_text import plain_line
from towpath_store.outcome import BLOCKED

TITLE_CHARS, LINE_CHARS, LISTED = 80, 300, 3
"""Together they keep a message under 2,000 characters, which is Discord's limit."""
EVENTS = {
    "needs_input": ("Needs input", "warning"),
    "succeeded": ("Succeeded", "success"),
    "partial": ("Partial result", "warning"),
    "failed": ("Failed", "failure"),
    "blocked": ("Blocked", "failure"),
    "cancelled": ("Cancelled", "info"),
}


@dataclass(frozen=True)
class Notification:
    """Plain text. `level` is one of Apprise's types, which some services show as a colour."""

    title: str
    body: str
    level: str


def notification_of(job: Job, status: Status) -> Notification:
    """Tells that the job reached `status`. The link comes first, since some services cut a message short."""
    words, level = EVENTS[_event(job) if job.status == status else status]
    facts = _facts(job) if job.status == status else [("Since then", job.activity)]
    facts += [("Submitted by", job.submitted_by[:TITLE_CHARS])] if job.submitted_by else []
    lines = [quote(job.url, safe=":/%[]"), *(f"{label}: {plain_line(text, LINE_CHARS)}" for label, text in facts)]
    return Notification(f"{words}: {plain_line(job.prompt.strip(), TITLE_CHARS)}", "\n".join(lines), level)


def _event(job: Job) -> str:
    if job.error and job.error.code == BLOCKED:
        return "blocked"
    return "partial" if job.outcome == "partial" else job.status


def _facts(job: Job) -> list[tuple[str, str]]:
    details = [*map(_request, job.requests[:LISTED]), *(("Missing", gap) for gap in job.gaps[: LISTED - 1])]
    if job.result and (text := job.result.text.strip()):
        details.append(("Result", text))
    return [("Status", job.activity), *details]


def _request(request: InputRequest) -> tuple[str, str]:
    """An approval's arguments stay on the page, where they are shown whole."""
    if approval := Approval.of(request.value):
        return "To approve", ", ".join(str(action.name) for action in approval.actions)
    return "Question", _text(request.value)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
