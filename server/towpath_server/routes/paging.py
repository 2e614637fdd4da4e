"""Pages of search results."""

from collections.abc import Sequence

from starlette.responses import Response

from towpath_server.encoding import Json
from towpath_server.http.responses import json_response
from towpath_server.request_models import Page


def sorted_page(found: list[Json], page: Page, sort_by: str, order: str, select: Sequence[str] | None) -> Response:
    """Sort a short list in full and cut one page from it."""
    found.sort(key=lambda each: (each[sort_by] is None, each[sort_by] or ""), reverse=order == "desc")
    end = page.offset + page.limit
    shown = [{name: each[name] for name in select} if select else each for each in found[page.offset : end]]
    return json_response(
        shown, {"x-pagination-total": str(len(found))} | ({"x-pagination-next": str(end)} if end < len(found) else {})
    )
