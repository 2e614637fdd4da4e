"""What a caller of the protocol routes may do. A job's threads can be read there; only the reconciler writes them."""

import contextvars
import re
from collections.abc import Mapping
from typing import Any

from langgraph_sdk import Auth

from towpath_api.auth.prefetch import metadata_on
from towpath_api.background import detached
from towpath_api.host import thread_metadata
from towpath_api.host.local import LocalHost
from towpath_api.host.locks import is_lease
from towpath_store.namespaces import DELETED_THREADS, ROOT, owner_label
from towpath_store.run_credentials import CONFIG_KEY

Value = dict[str, Any]
Filter = dict[str, Any] | None

SYSTEM = {"created_by": "system"}
PLAIN_LABEL = re.compile(r"[A-Za-z0-9][A-Za-z0-9_@+:-]{0,99}")

_last_read: contextvars.ContextVar[Any] = contextvars.ContextVar("towpath_last_read", default=None)


class ProtocolPolicy:
    """With `shared` false there is one owner, who sees everything and has the store's namespaces as they are."""

    def __init__(self, host: LocalHost, *, shared: bool) -> None:
        self._host = host
        self._shared = shared

    async def decide(self, owner: str, resource: str, action: str, value: Value) -> Filter:
        """Return the filter for the request, and set the owner in `value`. What has no rule is refused."""
        match resource, action:
            case "threads", "read" | "search":
                _last_read.set(value.get("thread_id"))
            case "threads", "create":
                await self._create_thread(owner, value)
            case "threads", "create_run":
                await self._create_run(owner, value.get("thread_id"), value.get("kwargs") or {})
                _set_owner(owner, value, allowed=thread_metadata.RUN_REQUEST)
            case "threads", "update":
                await self._update_thread(owner, value)
            case "threads", "delete":
                await self._delete_threads(owner, value)
            case "crons", "create" | "update":
                payload = value.get("payload") or {}
                await self._create_run(owner, value.get("thread_id"), payload)
                _set_owner(owner, value)
                _set_owner(owner, payload)
            case "crons", "read" | "search" | "delete":
                pass
            case "assistants", "read" | "search" | "create" | "update" | "delete":
                return self._assistant(owner, action, value)
            case "store", "get" | "search" | "list_namespaces" | "put" | "delete":
                return self._store(owner, action, value)
            case _:
                raise forbidden(f"No rule allows {resource}.{action}.")
        return {thread_metadata.OWNER: owner} if self._shared else None

    async def _create_thread(self, owner: str, value: Value) -> None:
        _check_id(value.get("thread_id"))
        # The official host shows a copy only as a read of the original, and then a thread with no metadata.
        if "metadata" not in value and await self._job_metadata(owner, _last_read.get()):
            raise forbidden("A job's thread cannot be copied. Submit a job with `after` to go on from it.")
        _set_owner(owner, value)

    async def _create_run(self, owner: str, thread_id: Any, given: Mapping[str, Any]) -> None:
        _check_id(thread_id)
        _check_config(given)
        if found := await self._job_metadata(owner, thread_id):
            command, state = given.get("command") or {}, given.get("input") or {}
            plain = isinstance(state, dict) and set(state) <= {"messages", "files"}
            if not (
                found.get(thread_metadata.ADOPTED) and plain and not command.get("update") and not command.get("goto")
            ):
                raise _part_of_job(found)

    async def _update_thread(self, owner: str, value: Value) -> None:
        cancel = value.get("action")
        if cancel == "rollback" and value.get("thread_id") is None:
            raise forbidden("Name the thread whose runs are to be rolled back.")
        if found := await self._job_metadata(owner, value.get("thread_id")):
            if cancel != "interrupt" or not (
                found.get(thread_metadata.KIND) == "task" or found.get(thread_metadata.ADOPTED)
            ):
                raise _part_of_job(found)
        elif value.get("metadata") is not None:
            _set_owner(owner, value)

    async def _delete_threads(self, owner: str, value: Value) -> None:
        for thread_id in value.get("thread_ids") or [value.get("thread_id")]:
            if found := await self._job_metadata(owner, thread_id):
                if value.get("run_id") or not (
                    found.get(thread_metadata.KIND) == "task" or found.get(thread_metadata.ADOPTED)
                ):
                    raise _part_of_job(found)
                if found.get(thread_metadata.ADOPTED):
                    detached(
                        self._host.store.put(DELETED_THREADS, str(thread_id), {"owner": found[thread_metadata.OWNER]})
                    )

    def _assistant(self, owner: str, action: str, value: Value) -> Filter:
        if action in ("read", "search"):
            return {"$or": [{thread_metadata.OWNER: owner}, SYSTEM]} if self._shared else None
        _check_config(value)
        if action == "create" or value.get("metadata") is not None:
            _set_owner(owner, value)
            if SYSTEM.items() <= value["metadata"].items():  # copied from the graph's own assistant
                del value["metadata"]["created_by"]
        return {thread_metadata.OWNER: owner}

    def _store(self, owner: str, action: str, value: Value) -> Filter:
        namespace = tuple(value.get("namespace") or ())
        if action in ("put", "delete") and namespace and str(namespace[0]).partition(".")[0] == ROOT:
            raise forbidden(f"The store's {ROOT!r} namespaces hold the records of jobs, and cannot be written.")
        if self._shared and namespace[:1] != (root := store_root(owner),):
            value["namespace"] = (root, *namespace)
        return None

    async def _job_metadata(self, owner: str, thread_id: Any) -> Mapping[str, Any] | None:
        """The metadata of a thread that is part of one of the owner's jobs. The filter hides anyone else's."""
        if thread_id is None:
            return None
        _check_id(thread_id)
        metadata = await metadata_on(self._host, str(thread_id).lower())
        return (
            metadata
            if thread_metadata.JOB in metadata and (not self._shared or metadata[thread_metadata.OWNER] == owner)
            else None
        )


def store_root(owner: str) -> str:
    """The first label of each of an owner's namespaces: their name, if every store takes it as a label."""
    plain = PLAIN_LABEL.fullmatch(owner) and owner not in (ROOT, "langgraph")
    return owner if plain else f"~{owner_label(owner)}"


def forbidden(detail: str) -> Exception:
    return Auth.exceptions.HTTPException(403, detail)


def _set_owner(owner: str, value: Value, allowed: str = "") -> None:
    if value.get("metadata") is None:
        value["metadata"] = {}
    value["metadata"].pop(thread_metadata.AUTHOR, None)  # a graph may pass its own run's metadata on
    for key in value["metadata"]:
        if key.startswith(thread_metadata.PREFIX) and key != allowed:
            raise forbidden(
                f"The metadata key {key[:100]!r} is reserved, as is any that starts with {thread_metadata.PREFIX}."
            )
    value["metadata"][thread_metadata.OWNER] = owner


def _check_config(given: Mapping[str, Any]) -> None:
    config = given.get("config") or {}
    for part in (config, config.get("configurable"), given.get("context")):
        if isinstance(part, Mapping) and CONFIG_KEY in part:
            raise forbidden(f"The config key {CONFIG_KEY!r} is reserved for the runs of jobs.")


def _check_id(thread_id: Any) -> None:
    if is_lease(str(thread_id)):
        raise forbidden("That thread id is reserved.")


def _part_of_job(found: Mapping[str, Any]) -> Exception:
    return forbidden(f"This thread is part of a job. Control it through /v1/jobs/{found[thread_metadata.JOB]}.")
