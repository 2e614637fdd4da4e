"""What a person did to a job."""

from datetime import datetime
from typing import Any

from pydantic import BaseModel, Field


class Decision(BaseModel):
    """Receipts hash these, so a field that is added must be left out of those that do not have it."""

    type: str = Field(
        description="`approve`, `edit`, `reject` or `respond` for a tool call, `answer` for a question, "
        "or `message`, `cancel` or `retry`. More may be added."
    )
    by: str | None = Field(description="The name of the key; null on a server with no keys.")
    at: datetime
    task_id: str | None = Field(default=None, description="Null for the job itself and its supervisor.")
    request_id: str | None = None
    tool: str | None = None
    asked_sha256: str | None = Field(default=None, description="The hash of the arguments that the model asked for.")
    args: Any = Field(default=None, description="Of an edit: the arguments that ran in their place.")
    text: str | None = Field(default=None, description="A message, a reply, or the reason for a rejection.")
