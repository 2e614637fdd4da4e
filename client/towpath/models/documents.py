"""An owner's memory and skills, as `/v1/memory` and `/v1/skills` give them."""

from datetime import datetime

from pydantic import BaseModel, Field

__all__ = ["Document", "DocumentList"]


class Document(BaseModel):
    """A text file that outlasts a job."""

    path: str
    text: str
    size: int = Field(description="Bytes of UTF-8.")
    updated_at: datetime


class DocumentList(BaseModel):
    """In the order of their paths."""

    items: list[Document]
