"""Who is calling the job API."""

from typing import Annotated

from fastapi import Depends

LOCAL_OWNER = "local"


async def current_owner() -> str:
    """The one owner of a server that has no keys."""
    return LOCAL_OWNER


Owner = Annotated[str, Depends(current_owner)]
