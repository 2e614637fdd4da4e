"""Adds the protocol policy to the handlers of an `Auth`, so that a request must pass both."""

from typing import Any

from langgraph_sdk import Auth

from towpath_api.auth.caller import LOCAL_OWNER
from towpath_api.auth.protocol_policy import Filter, ProtocolPolicy, Value, forbidden
from towpath_api.host import thread_metadata
from towpath_api.host.local import LocalHost
from towpath_common import sdk_auth

OWN_HANDLERS = "towpath_own_handlers"
"""The attribute under which Towpath's handler keeps the project's handlers, which it replaces."""
KEY_NAME = "towpath_key_name"
"""The field of the host's user that holds the name of their key."""


def protect(auth: Auth) -> Auth:
    """Add Towpath's rules to a project's own `Auth`, after its last handler. The user's identity is the owner."""
    return add_rules(auth, shared=True)


def add_rules(auth: Auth, *, shared: bool) -> Auth:
    if is_protected(auth):
        return auth
    own, rules = sdk_auth.handlers(auth), ProtocolPolicy(LocalHost(), shared=shared)

    async def decide(ctx: Auth.types.AuthContext, value: Value) -> Filter:
        # The official host takes anyone who sends a certain header for a Studio user, without authenticating them.
        if shared and isinstance(ctx.user, Auth.types.StudioUser):
            raise Auth.exceptions.HTTPException(401, "This server needs an API key. Set disable_studio_auth.")
        theirs = await ask(own, ctx, value)
        ours = await rules.decide(ctx.user.identity if shared else LOCAL_OWNER, ctx.resource, ctx.action, value)
        if shared and ctx.action == "create_run":
            value["metadata"][thread_metadata.AUTHOR] = getattr(ctx.user, KEY_NAME, None) or ctx.user.identity
        if not (theirs and ours):
            return theirs or ours
        return (
            {"$and": [theirs, ours]} if any(theirs.get(key, ours[key]) != ours[key] for key in ours) else theirs | ours
        )

    setattr(decide, OWN_HANDLERS, own)
    sdk_auth.replace_handlers(auth, decide)
    return auth


def is_protected(auth: Auth) -> bool:
    """A handler that was added later would be asked in place of the rules."""
    handlers = sdk_auth.handlers(auth)
    return list(handlers) == [("*", "*")] and hasattr(handlers["*", "*"], OWN_HANDLERS)


def own_handlers(auth: Auth) -> sdk_auth.Handlers:
    """The project's handlers of a protected `Auth`."""
    own: sdk_auth.Handlers = getattr(sdk_auth.handlers(auth)["*", "*"], OWN_HANDLERS)
    return own


async def ask(handlers: sdk_auth.Handlers, ctx: Auth.types.AuthContext, value: Value) -> Filter:
    """The filter of the most specific handler. Raises if it refuses."""
    handler = sdk_auth.most_specific(handlers, ctx.resource, ctx.action)
    verdict: Any = await handler(ctx=ctx, value=value) if handler else None
    if verdict is None or verdict is True:
        return None
    if not isinstance(verdict, dict):
        raise forbidden("Forbidden")
    return verdict
