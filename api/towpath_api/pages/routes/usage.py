"""The usage page, and its CSV."""

import asyncio
from datetime import date, timedelta
from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from pydantic import BaseModel, BeforeValidator

from towpath.models.job import Usage
from towpath_api.auth.dependencies import Admitted
from towpath_api.host.local import LocalHost
from towpath_api.http.downloads import attachment
from towpath_api.oversight.budgets import budget_of
from towpath_api.oversight.usage import Period, readable_owner, usage_rows
from towpath_api.pages.templating import page_router, render
from towpath_api.pages.usage_chart import Measure, Split, chart_of
from towpath_api.storage.owners_month import today
from towpath_store.tables.table_writer import usage_csv

SHOWN_ROWS = 200
Day = Annotated[date | None, BeforeValidator(lambda given: given or None)]
"""A form sends a field that was left empty."""


class Asked(BaseModel):
    since: Day = None
    until: Day = None
    owner: str | None = None
    by: Split = "model"
    measure: Measure | None = None


def usage_pages(host: LocalHost) -> APIRouter:
    router = page_router()

    @router.get("/usage")
    async def usage(request: Request, caller: Admitted, asked: Annotated[Asked, Query()]) -> Response:
        period, owner = Period.asked(asked.since, asked.until, today(host)), readable_owner(caller, asked.owner)
        rows = await usage_rows(host, period, owner)
        total = sum((row.usage for row in rows), Usage())
        measure = asked.measure or ("cost" if total.cost_usd else "tokens")
        return render(
            request,
            "usage.html",
            asked=asked,
            period=period,
            periods=_usual_periods(today(host)),
            owner=owner,
            budget=await budget_of(host, owner or caller.owner),
            total=total,
            unpriced=sorted({row.model for row in rows if row.cost_usd is None}),
            measure=measure,
            chart=chart_of(rows, period.days, asked.by, measure),
            rows=sorted(rows, key=lambda row: row.day, reverse=True)[:SHOWN_ROWS],
            row_count=len(rows),
        )

    @router.get("/usage.csv")
    async def usage_file(caller: Admitted, asked: Annotated[Asked, Query()]) -> Response:
        period = Period.asked(asked.since, asked.until, today(host))
        body = await asyncio.to_thread(usage_csv, await usage_rows(host, period, readable_owner(caller, asked.owner)))
        return Response(body, headers=attachment(f"usage-{period.since}-{period.until}.csv"), media_type="text/csv")

    return router


def _usual_periods(day: date) -> dict[str, Period]:
    last_of_previous = day.replace(day=1) - timedelta(days=1)
    return {
        "31 days": Period.asked(None, None, day),
        "This month": Period(day.replace(day=1), day),
        "Last month": Period(last_of_previous.replace(day=1), last_of_previous),
    }
