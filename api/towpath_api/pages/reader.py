"""Who a page was rendered for. Its forms and fetches say so, since another tab may have signed in as someone else."""

from fastapi import Request

from towpath_api.auth.dependencies import current_caller, signed_in_as
from towpath_api.errors import Forbidden
from towpath_store.namespaces import owner_label

PARAMETER = "as"


def reader_of(request: Request) -> str | None:
    """A label of the admitted caller. None for a visitor, and on a server with no keys."""
    return owner_label(f"{caller.name} of {caller.owner}") if (caller := signed_in_as(request)) else None


async def require_same_reader(request: Request) -> None:
    """Refuse a request from a page that was rendered for another caller."""
    if expected := request.query_params.get(PARAMETER):
        await current_caller(request)
        if reader_of(request) != expected:
            raise Forbidden("Someone else has signed in since this page was opened, so nothing was changed.")
