"""Templates and static files. All are read at import, because some hosts forbid file reads while they serve."""

import hashlib
from datetime import UTC, datetime
from http import HTTPStatus
from pathlib import Path
from typing import Any
from urllib.parse import quote, urlencode

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import DictLoader, Environment, StrictUndefined

from towpath.models.approval import Approval
from towpath.models.job import FINAL
from towpath.models.spec import Limits
from towpath_api.auth.dependencies import admitted_caller, signed_in_as
from towpath_api.auth.roles import may_change
from towpath_api.errors import KeyUsed, NotFound, Problem
from towpath_api.http.problems import ProblemRoute
from towpath_api.pages import formatting, forms, gauges, markdown, previews
from towpath_api.pages.reader import reader_of, require_same_reader
from towpath_store.files.job_path import JobPath, delivered_names
from towpath_store.tables.display import shown_cell

HERE = Path(__file__).parent
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
ASSETS = {path.name: path.read_bytes() for path in sorted((HERE / "static").iterdir()) if path.suffix in MEDIA_TYPES}
EDITION = hashlib.sha256(b"".join(ASSETS.values())).hexdigest()[:12]
"""Part of each asset's address, so that a browser may keep it for good."""


def _query(**parameters: Any) -> str:
    return "?" + urlencode({name: value for name, value in parameters.items() if value})


_templates = Environment(
    loader=DictLoader({path.name: path.read_text(encoding="utf-8") for path in (HERE / "templates").glob("*.html")}),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_templates.globals.update(
    JobPath=JobPath,
    FINAL=FINAL,
    STATUSES=formatting.STATUSES,
    STATUS_LABELS=formatting.STATUSES | {"partial": "Partial"},
    shown_status=formatting.shown_status,
    LIMITS=gauges.LIMITS,
    DECIDED=formatting.DECIDED,
    DEFAULT_LIMITS=Limits(),
    delivered_names=delivered_names,
    lacks_model=forms.lacks_model,
    query=_query,
)
_templates.filters.update(
    approval_of=Approval.of,
    amount=formatting.amount,
    as_json=formatting.as_json,
    choices=forms.choices_of,
    counted=formatting.count,
    decided=formatting.decided,
    duration=formatting.duration,
    figure=formatting.figure,
    gist=formatting.gist,
    headline=formatting.headline,
    highlight=markdown.highlight,
    lifetime=formatting.lifetime,
    markdown=markdown.markdown,
    money=formatting.money,
    outcome=formatting.outcome,
    plain=formatting.plain,
    preview_kind=previews.kind_of,
    relative=formatting.relative,
    shown_cell=shown_cell,
    stamp=formatting.stamp,
    subject=formatting.subject,
    takes_text=forms.takes_text,
    thousands="{:,}".format,
)


def root_of(request: Request) -> str:
    """The path under which the app is served, which is empty unless a proxy or the host adds one."""
    return request.base_url.path.rstrip("/")


def _route_path(request: Request) -> str:
    """`request.url` is built from the decoded path, and would take a name's `?` or `#` for the end of it."""
    path: str = request.scope["path"]
    return path.removeprefix(request.scope.get("root_path", ""))


def render(request: Request, template: str, status: int = 200, /, **context: Any) -> Response:
    """Every page goes through here. `access` is where it asks whether its reader may still see it."""
    root, reader, caller = root_of(request), reader_of(request), admitted_caller(request)
    token = request.path_params.get("token") if status == HTTPStatus.OK else None
    common = {
        "root": root,
        "assets": f"{root}/assets/{EDITION}",
        "user": signed_in_as(request),
        "can_change": caller is not None and may_change(caller),
        "is_admin": caller is not None and caller.role == "admin",
        "reader": reader,
        "access": f"{root}/shared/{token}/access" if token else f"{root}/access" if reader else None,
        "now": datetime.now(UTC),
        "shared": _route_path(request).startswith("/shared/"),
    }
    html = _templates.get_template(template).render(common | context)
    return HTMLResponse(html.encode(errors="replace"), status)


def see(request: Request, path: str) -> Response:
    """The redirect that follows an accepted form."""
    return RedirectResponse(f"{root_of(request)}{path}", HTTPStatus.SEE_OTHER)


def _ask_to_sign_in(request: Request) -> Response:
    path, query = _route_path(request), request.scope["query_string"].decode("latin-1")
    lost = "You are signed out, so nothing was changed. Sign in, then try again."
    onward, detail = (f"{quote(path)}?{query}".removesuffix("?"), None) if request.method == "GET" else ("/jobs", lost)
    return render(request, "sign-in.html", HTTPStatus.UNAUTHORIZED, onward=onward, detail=detail)


def problem_page(request: Request, status: int, problem: Problem) -> Response:
    return render(
        request,
        "problem.html",
        status,
        title=HTTPStatus(status).phrase,
        problem=problem,
        key_used=isinstance(problem, KeyUsed),
        typed=getattr(request.state, "typed", []),
        job_id=request.path_params.get("job_id") if status != HTTPStatus.NOT_FOUND else None,
    )


class PageRoute(ProblemRoute):
    """Answers a refusal with a page. It repeats what the user had typed, so that nothing is lost."""

    def refuse(self, request: Request, status: int, problem: Problem, headers: Any) -> Response:
        signed_out = status == HTTPStatus.UNAUTHORIZED
        response = _ask_to_sign_in(request) if signed_out else problem_page(request, status, problem)
        response.headers.update(headers or {})
        return response


def page_router(prefix: str = "") -> APIRouter:
    dependencies = [Depends(require_same_reader)]
    return APIRouter(prefix=prefix, route_class=PageRoute, include_in_schema=False, dependencies=dependencies)


def asset_routes() -> APIRouter:
    router = page_router()

    @router.get("/assets/{edition}/{name}")
    async def asset(edition: str, name: str) -> Response:
        if name not in ASSETS:
            raise NotFound(f"There is no asset {name[:100]!r}.")
        keep = "public, max-age=31536000, immutable" if edition == EDITION else "no-cache"
        return Response(ASSETS[name], headers={"Cache-Control": keep}, media_type=MEDIA_TYPES[Path(name).suffix])

    return router
