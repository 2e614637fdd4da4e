"""Named keys, and their roles."""

from datetime import datetime
from typing import Literal

from pydantic import BaseModel, Field, field_validator

from towpath.models.spec import Strict

Role = Literal["viewer", "member", "admin"]
KEY_NAME = r"[A-Za-z0-9][A-Za-z0-9_.@+-]{0,63}"


class KeySpec(Strict):
    """The body of `POST /v1/keys`."""

    name: str = Field(
        pattern=f"^{KEY_NAME}$", description="Who holds it. No two keys of a server have one name.", examples=["ann"]
    )
    owner: str | None = Field(
        default=None, min_length=1, max_length=100, description="Whose jobs it reaches; by default the caller's owner."
    )
    role: Role = "member"

    @field_validator("owner")
    @classmethod
    def _plain(cls, owner: str | None) -> str | None:
        if owner and not (owner.isprintable() and owner == owner.strip()):
            raise ValueError("it must be one line of text, with no space at either end")
        return owner


class Key(BaseModel):
    """What is known of a key. The key itself is not."""

    name: str
    owner: str
    role: Role
    source: str = Field("store", description="`store`, or `environment` for the keys of `TOWPATH_API_KEYS`.")
    created_at: datetime | None = None
    created_by: str | None = Field(None, description="The name of the admin's key that made it.")


class NewKey(Key):
    """A key that has just been made."""

    key: str = Field(repr=False, description="It is shown this once.")


class KeyList(BaseModel):
    """The body of `GET /v1/keys`."""

    items: list[Key]
