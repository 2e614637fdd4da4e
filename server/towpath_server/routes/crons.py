"""Crons: create, find, change and delete."""

from datetime import UTC, datetime
from typing import Annotated, Literal
from uuid import UUID

from pydantic import AfterValidator, Field
from starlette.responses import Response

from towpath_server.db import Tx
from towpath_server.encoding import Json, iso_time, new_id
from towpath_server.errors import Invalid
from towpath_server.http.responses import no_content
from towpath_server.http.router import Call, Routes
from towpath_server.maintenance import crons
from towpath_server.request_models import Id, Page, RequestModel, SortOrder, Text
from towpath_server.routes import assistants
from towpath_server.routes.create_run import check_webhook, prepare
from towpath_server.routes.paging import sorted_page
from towpath_server.runs.request import GraphOptions, RunOptions
from towpath_server.storage import threads

routes = Routes("runs")

SortBy = Literal["cron_id", "assistant_id", "thread_id", "created_at", "updated_at", "next_run_date", "end_time"]
Other = Literal["schedule", "timezone", "user_id", "payload", "metadata", "now", "on_run_completed", "enabled"]
_OWN = {"schedule", "timezone", "enabled", "on_run_completed", "end_time"}


def _in_utc(moment: datetime) -> datetime:
    if not 1970 < moment.year < 9000:
        raise ValueError("the year is out of range")
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)


class CronChanges(GraphOptions):
    schedule: Text | None = None
    timezone: Text | None = None
    enabled: bool = True
    on_run_completed: Literal["delete", "keep"] | None = None
    end_time: Annotated[datetime, AfterValidator(_in_utc)] | None = None

    def columns(self) -> Json:
        """The cron's own fields, of those that were given."""
        given = self.model_dump(include=_OWN, exclude_unset=True)
        return given | ({"end_time": iso_time(self.end_time.timestamp())} if self.end_time else {})

    def payload(self) -> Json:
        """What goes to each run."""
        return self.model_dump(exclude=_OWN, exclude_unset=True) | {"metadata": self.metadata}


class NewCron(CronChanges):
    assistant_id: Text
    schedule: Text


class CronFilter(RequestModel):
    assistant_id: Text | None = None
    thread_id: Id | None = None
    metadata: Json = Field(default_factory=dict)


class CronSearch(CronFilter, Page):
    enabled: bool | None = None
    sort_by: SortBy = "created_at"
    sort_order: SortOrder = "desc"
    select: list[SortBy | Other] | None = None


@routes.add("POST", "/runs/crons")
@routes.add("POST", "/threads/{thread_id}/runs/crons")
async def create(call: Call, body: NewCron) -> Json:
    """Schedule runs, on one thread or each on its own. The caller must be allowed such a run now."""
    cron_id, thread_id, owner = new_id(), call.path.get("thread_id"), call.caller.stored
    value: Json = {
        "cron_id": UUID(cron_id),
        "thread_id": thread_id and UUID(thread_id),
        "user_id": owner and owner["identity"],
        "schedule": body.schedule,
        "end_time": body.end_time,
        "payload": body.payload(),
        "metadata": body.metadata,
    }
    await call.allow("crons", "create", value)
    metadata = value["payload"].get("metadata", {}) | value["metadata"]
    sample = await prepare(call, RunOptions.model_validate(value["payload"] | {"metadata": metadata}), thread_id)
    assistant_id = sample.assistant["assistant_id"]

    def store(tx: Tx, now: float) -> Json:
        if thread_id:
            threads.require(tx, thread_id, sample.allowed, lock=True)
        cron: Json = {"cron_id": cron_id, "assistant_id": assistant_id, "thread_id": thread_id, "owner": owner}
        cron |= {
            "timezone": None,
            "end_time": None,
            "enabled": True,
            "on_run_completed": None if thread_id else "delete",
        }
        cron |= {
            "created_at": iso_time(now),
            "updated_at": iso_time(now),
            "metadata": sample.new_thread or sample.metadata,
        }
        payload = value["payload"] | {"assistant_id": assistant_id, "schedule": body.schedule}
        return crons.view(crons.save(tx, cron | _for_thread(body.columns(), thread_id) | {"payload": payload}, now))

    return await call.server.db.write(store, call.server.db.now())


@routes.add("POST", "/runs/crons/search")
async def search(call: Call, body: CronSearch) -> Response:
    """Search crons."""
    found = await _matching(call, body, {} if body.enabled is None else {"enabled": int(body.enabled)})
    if "now" in (body.select or ()):
        found = [cron | {"now": iso_time(call.server.db.now())} for cron in found]
    return sorted_page(found, body, body.sort_by, body.sort_order, body.select)


@routes.add("POST", "/runs/crons/count")
async def count(call: Call, body: CronFilter) -> int:
    """Count crons."""
    return len(await _matching(call, body, {}))


@routes.add("GET", "/runs/crons/{cron_id}")
async def get(call: Call) -> Json:
    """Get a cron."""
    allowed = await call.allow("crons", "read", {"cron_id": UUID(call.path["cron_id"])})
    return crons.view(await call.server.db.read_small(crons.get, call.path["cron_id"], allowed))


@routes.add("PATCH", "/runs/crons/{cron_id}")
async def update(call: Call, body: CronChanges) -> Json:
    """Change a cron. Its next date is counted from now."""
    cron_id = call.path["cron_id"]
    value: Json = {
        "cron_id": UUID(cron_id),
        "schedule": body.schedule,
        "enabled": body.columns().get("enabled"),
        "end_time": body.end_time,
        "payload": body.payload(),
        "metadata": body.metadata,
    }
    allowed = await call.allow("crons", "update", value)
    check_webhook(call, body.webhook)

    def change(tx: Tx, now: float) -> Json:
        cron = crons.get(tx, cron_id, allowed, lock=True)
        cron |= _for_thread(body.columns(), cron["thread_id"]) | {"updated_at": iso_time(now)}
        cron["metadata"] |= value["metadata"]
        cron["payload"] |= value["payload"] | {"schedule": cron["schedule"], "metadata": cron["metadata"]}
        return crons.view(crons.save(tx, cron, now))

    return await call.server.db.write(change, call.server.db.now())


@routes.add("DELETE", "/runs/crons/{cron_id}")
async def delete(call: Call) -> Response:
    """Delete a cron."""
    allowed = await call.allow("crons", "delete", {"cron_id": UUID(call.path["cron_id"])})
    await call.server.db.write(crons.delete, call.path["cron_id"], allowed)
    return no_content()


def _for_thread(columns: Json, thread_id: str | None) -> Json:
    if thread_id and columns.get("on_run_completed") == "delete":
        raise Invalid("on_run_completed: a cron on a thread cannot delete it")
    return columns


async def _matching(call: Call, wanted: CronFilter, equal: Json) -> list[Json]:
    ids = {
        "assistant_id": wanted.assistant_id and assistants.identify(call, wanted.assistant_id),
        "thread_id": wanted.thread_id,
    }
    value = {name: UUID(each) if each else None for name, each in ids.items()}
    allowed = await call.allow("crons", "search", {**value, "metadata": wanted.metadata})
    return await call.server.db.read(
        crons.search, equal | {k: v for k, v in ids.items() if v}, wanted.metadata, allowed
    )
