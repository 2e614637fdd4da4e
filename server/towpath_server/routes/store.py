"""The store. An auth handler scopes it by rewriting the namespace; a filter that it returns applies to item values."""

from typing import Annotated, Literal

from langgraph.store.base import GetOp, InvalidNamespaceError, PutOp, SearchOp, validate_op_namespace
from orjson import loads
from pydantic import Field
from starlette.responses import Response

from towpath_server.db import Row
from towpath_server.encoding import Json, raw
from towpath_server.errors import Forbidden, Invalid
from towpath_server.http.responses import no_content
from towpath_server.http.router import Call, Routes
from towpath_server.request_models import Limit, Minutes, Offset, Page, RequestModel, Text
from towpath_server.storage import items
from towpath_server.storage.filters import Filter, equalities, permits

routes = Routes("store")
Labels = Annotated[list[Text], Field(max_length=100)]


class ItemKey(RequestModel):
    namespace: Labels
    key: Text


class ItemPut(ItemKey):
    value: Json
    index: Literal[False] | list[str] | None = None
    ttl: Minutes | None = None


class ItemGet(RequestModel):
    namespace: Text | Labels = ""
    key: Text = ""
    refresh_ttl: bool | None = None


class ItemSearch(Page):
    namespace_prefix: Labels = Field(default_factory=list)
    filter: Json | None = None
    query: str | None = None
    refresh_ttl: bool | None = None


class NamespaceListing(RequestModel):
    prefix: Labels | None = None
    suffix: Labels | None = None
    max_depth: Annotated[int, Field(ge=1, le=100)] | None = None
    limit: Limit = 100
    offset: Offset = 0


@routes.add("PUT", "/store/items")
async def put(call: Call, body: ItemPut) -> Response:
    """Store an item."""
    value: Json = {"namespace": tuple(body.namespace), "key": body.key, "value": body.value, "index": body.index}
    value["ttl"] = body.ttl
    allowed = await _allow(call, "put", value)
    if value["namespace"][:1] == ("langgraph",):
        raise Invalid("namespace: the first label cannot be 'langgraph'")
    if allowed and not (permits(allowed, value["value"]) and await _may_replace(call, value, allowed)):
        raise Forbidden("Forbidden")
    ttl = call.server.project.store.ttl.default_ttl if value["ttl"] is None else value["ttl"]
    await call.server.store().abatch([PutOp(value["namespace"], value["key"], value["value"], value["index"], ttl)])
    return no_content()


@routes.add("GET", "/store/items")
async def get(call: Call, query: ItemGet) -> Json | None:
    """Get an item, or null. The namespace's labels are joined with dots."""
    labels = query.namespace.split(".") if isinstance(query.namespace, str) else query.namespace
    value: Json = {"namespace": tuple(labels) if query.namespace else (), "key": query.key}
    allowed = await _allow(call, "get", value)
    (row,) = await call.server.store().rows(
        [GetOp(value["namespace"], value["key"], _refreshes(call, query.refresh_ttl))]
    )
    return _view(row) if row and (not allowed or permits(allowed, loads(row["body"]))) else None


@routes.add("DELETE", "/store/items")
async def delete(call: Call, body: ItemKey) -> Response:
    """Delete an item."""
    value: Json = {"namespace": tuple(body.namespace), "key": body.key}
    allowed = await _allow(call, "delete", value)
    if not allowed or await _may_replace(call, value, allowed):
        await call.server.store().abatch([PutOp(value["namespace"], value["key"], None)])
    return no_content()


@routes.add("POST", "/store/items/search")
async def search(call: Call, body: ItemSearch) -> Json:
    """Search a namespace and those inside it."""
    value: Json = {
        "namespace": tuple(body.namespace_prefix),
        **body.model_dump(include={"filter", "limit", "offset", "query"}),
    }
    allowed = await _allow(call, "search", value)
    wanted = equalities(allowed) | (value["filter"] or {})
    op = SearchOp(
        value["namespace"], wanted, value["limit"], value["offset"], value["query"], _refreshes(call, body.refresh_ttl)
    )
    found = await call.server.store().matches(op)
    return {
        "items": [
            _view(r) | {"score": score} for r, score in found if not allowed or permits(allowed, loads(r["body"]))
        ]
    }


@routes.add("POST", "/store/namespaces")
async def namespaces(call: Call, body: NamespaceListing) -> Json:
    """List the namespaces in use."""
    value: Json = {
        "namespace": tuple(body.prefix) if body.prefix else None,
        "suffix": body.suffix and tuple(body.suffix),
    }
    value |= body.model_dump(include={"max_depth", "limit", "offset"})
    if await _allow(call, "list_namespaces", value):
        raise Forbidden("Namespaces cannot be listed under a filter. Have the auth handler set value['namespace'].")
    _check(tuple(value["suffix"] or ()))
    given = {name: value[name] for name in ("suffix", "max_depth", "limit", "offset")}
    return {"namespaces": await call.server.store().alist_namespaces(prefix=value["namespace"], **given)}


async def _allow(call: Call, action: str, value: Json) -> Filter:
    _check(value["namespace"] or ())
    allowed = await call.allow("store", action, value)
    value["namespace"] = _check(tuple(value["namespace"] or ()))
    return allowed


def _check(namespace: items.Namespace) -> items.Namespace:
    try:
        validate_op_namespace(SearchOp(namespace))
    except InvalidNamespaceError as error:
        raise Invalid(f"namespace: {error}") from error
    return namespace


async def _may_replace(call: Call, value: Json, allowed: Filter) -> bool:
    (row,) = await call.server.store().rows([GetOp(value["namespace"], value["key"], refresh_ttl=False)])
    return row is None or permits(allowed, loads(row["body"]))


def _refreshes(call: Call, asked: bool | None) -> bool:
    return call.server.project.store.ttl.refresh_on_read if asked is None else asked


def _view(row: Row) -> Json:
    times = {"created_at": row["created_at"], "updated_at": row["updated_at"]}
    return {"namespace": items.namespace_of(row), "key": row["name"], "value": raw(row["body"]), **times}
