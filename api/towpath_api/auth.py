"""Who is calling the protocol routes, as the `auth` of a langgraph.json."""

from typing import Any

from langgraph_sdk import Auth

from towpath_api.identity import LOCAL_OWNER

__all__ = ["auth"]

auth = Auth()


@auth.authenticate
async def authenticate() -> Auth.types.MinimalUserDict:
    return {"identity": LOCAL_OWNER}


@auth.on
async def one_owner(ctx: Auth.types.AuthContext, value: Any) -> bool:
    return True
