"""A project's own auth, which knows nothing of Towpath. Its one rule is that guests may do nothing."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(authorization: str | None):
    scheme, _, name = (authorization or "").partition(" token-of-")
    if scheme != "Bearer" or not name:
        raise Auth.exceptions.HTTPException(401, "Show your token.")
    return {"identity": name, "permissions": [] if name == "guest" else ["member"]}


@auth.on
async def members_only(ctx, value):
    return "member" in ctx.permissions


@auth.on.threads.create
async def label(ctx, value):
    value.setdefault("metadata", {})["made_by"] = ctx.user.identity
    return "member" in ctx.permissions
