"""The stored record of one task's workspace."""

from typing import Any, NamedTuple

from pydantic import BaseModel, Field

from towpath_store.files.blobs import Blob


class WorkspaceFile(NamedTuple):
    blob: Blob
    executable: bool


class WorkspaceRecord(BaseModel):
    """How a task's folders differ from those that it began with. Only that task's run writes it, and all at once."""

    files: dict[str, WorkspaceFile | None] = Field(
        default_factory=dict, description="By the path in the sandbox. None is a file that was deleted."
    )
    replies: dict[str, Any] = Field(
        default_factory=dict, description="What the latest calls answered, so that a replayed one changes nothing."
    )
    has_unkept: bool = Field(False, description="Whether its sandbox has had files that are not stored.")
