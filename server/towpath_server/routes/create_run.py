"""Checks, authorises and stores a run, for each route that creates one."""

import dataclasses
from fnmatch import fnmatchcase
from uuid import UUID

from towpath_common.url_policy import UrlRefused, parse_url
from towpath_server.encoding import Json, new_id
from towpath_server.errors import Invalid
from towpath_server.http.router import Call
from towpath_server.request_models import unreserved
from towpath_server.routes import assistants
from towpath_server.routes.thread_state import require_checkpoint
from towpath_server.routes.threads import allow_creating
from towpath_server.runs.lifecycle import NewRun
from towpath_server.runs.request import RunOptions, new_run
from towpath_server.storage import threads

_MAX_KEY_LENGTH = 255


def check_webhook(call: Call, url: str | None) -> None:
    """Refuse a webhook that could never be delivered."""
    if url is not None:
        if call.server.project.http.disable_webhooks:
            raise Invalid("webhook: turned off by http.disable_webhooks")
        try:
            call.server.url_policy.check(parse_url(url))
        except UrlRefused as error:
            raise Invalid(f"webhook: {error}") from error


async def prepare(call: Call, options: RunOptions, thread_id: str | None) -> NewRun:
    """Check a run with the project's auth, which may add to its metadata and its kwargs."""
    server = call.server
    if "thread_id" in call.path:
        options.on_completion = None  # In the SDK's dialect it concerns only the thread made for a stateless run.
    assistant = await assistants.runnable(call, options.assistant_id)
    new = new_run(options, new_id(), thread_id, assistant, owner=call.caller.stored, ttl=server.default_ttl)
    if forwarded := _forwarded_headers(call):
        new.kwargs["headers"] = forwarded
    value: Json = {
        "thread_id": UUID(thread_id) if thread_id else None,
        "assistant_id": UUID(assistant["assistant_id"]),
        "run_id": UUID(new.run_id),
        "status": "pending",
        "metadata": new.metadata,
        "prevent_insert_if_inflight": new.strategy == "reject",
        "multitask_strategy": new.strategy,
        "if_not_exists": options.if_not_exists,
        "after_seconds": options.after_seconds,
        "kwargs": new.kwargs,
    }
    allowed = await call.allow("threads", "create_run", value)
    check_webhook(call, options.webhook)
    if thread_id and options.on_completion == "delete":
        await call.allow("threads", "delete", {"thread_id": UUID(thread_id)})
    new_thread = None
    if thread_id is None:
        new_thread, _ = await allow_creating(call, new.thread_id, dict(value["metadata"]))
    elif options.if_not_exists == "create" and not await server.db.read_small(threads.find, thread_id):
        new_thread, _ = await allow_creating(call, thread_id, dict(value["metadata"]), "do_nothing")
    if start := new.kwargs["checkpoint"]:
        if new_thread is None:
            await server.db.read_small(threads.require, new.thread_id, allowed)
        await require_checkpoint(call, new.thread_id, start)
    return dataclasses.replace(new, metadata=value["metadata"], allowed=allowed, new_thread=new_thread)


async def submit(call: Call, options: RunOptions, thread_id: str | None) -> Json:
    """Store a run. The same `Idempotency-Key` on the same thread gives the first run back."""
    new = await prepare(call, options, thread_id)
    if (key := call.header("idempotency-key")) is not None:
        if thread_id is None or not 0 < len(key) <= _MAX_KEY_LENGTH:
            raise Invalid(f"Idempotency-Key: needs a thread, and 1 to {_MAX_KEY_LENGTH} characters")
        new = dataclasses.replace(new, idempotency_key=key)
    return await call.server.db.write(call.server.lifecycle.submit, new, call.server.db.now())


def _forwarded_headers(call: Call) -> Json:
    """The request headers that `http.configurable_headers` passes to the graph."""
    if (patterns := call.server.project.http.configurable_headers) is None:
        return {}

    def among(name: str, some: list[str]) -> bool:
        return any(fnmatchcase(name, pattern.lower()) for pattern in some)

    headers = call.request.headers.items()
    return unreserved({k: v for k, v in headers if among(k, patterns.includes) and not among(k, patterns.excludes)})
