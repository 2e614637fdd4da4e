"""What a viewer may do. Whatever is not listed here as reading counts as a change, so a new route is closed to them."""

import re

from fastapi import Request

from towpath_api.auth.caller import Caller
from towpath_api.auth.csrf import SAFE_METHODS
from towpath_api.errors import Forbidden

READING_POSTS = re.compile(
    r"/(agents|assistants|threads|runs|runs/crons|store/items)/search"
    r"|/(assistants|threads|runs/crons)/count"
    r"|/assistants/[^/]+/versions"
    r"|/threads/[^/]+/(history|state/checkpoint)"
    r"|/store/namespaces"
    r"|/v1/mcp"  # each of its messages is checked in turn
)
READING_MCP_METHODS = frozenset({"server/discover", "tools/list", "tools/call", "tasks/get"})
"""Of the tools, a viewer has those that are marked as read-only."""


def may_change(caller: Caller) -> bool:
    return caller.role in ("member", "admin")


def check_change(caller: Caller) -> None:
    """Raise `Forbidden` for a viewer."""
    if not may_change(caller):
        raise Forbidden(f"The key {caller.name!r} is a viewer's, which can read and cannot change anything.")


def check_request(caller: Caller, request: Request) -> None:
    """Every request that has a key or a cookie goes through here, to the protocol routes too."""
    if not (may_change(caller) or _only_reads(request)):
        check_change(caller)


def _only_reads(request: Request) -> bool:
    scope = request.scope
    if scope.get("method") in SAFE_METHODS:  # joining a run can cancel it
        return {given.lower() for given in request.query_params.getlist("cancel_on_disconnect")} <= {"false", "0"}
    path = scope["path"].removeprefix(scope.get("root_path", ""))
    return scope.get("method") == "POST" and READING_POSTS.fullmatch(path) is not None
