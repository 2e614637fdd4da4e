"""Each user owns what they create. The key is the user's name; `banned` is signed in but may do nothing."""

from langgraph_sdk import Auth

auth = Auth()


@auth.authenticate
async def authenticate(headers):
    if not (name := headers.get(b"x-api-key", b"").decode()):
        raise Auth.exceptions.HTTPException(401, "Send a key.")
    return {"identity": name, "owners": f"owners of {name}"}


@auth.on
async def own(ctx, value):
    if ctx.user.identity == "banned":
        return False
    stamp = {"owner": ctx.user.identity} | ({"by_run": True} if "loopback" in ctx.permissions else {})
    if ctx.action in ("create", "create_run", "update"):
        value.setdefault("metadata", {}).update(stamp)
    return {"owner": ctx.user.identity}


@auth.on.store
async def own_namespace(ctx, value):
    value["namespace"] = (ctx.user.identity, *(value["namespace"] or ()))
    return ctx.user.identity != "banned"
