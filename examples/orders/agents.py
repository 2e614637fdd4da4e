"""Reports on orders. A report is delivered only if each status in it is the one in the source rows."""

import csv
import os
import re

from pydantic import BaseModel

from towpath_graphs import Candidate, create_supervisor, create_worker

MODEL = os.environ.get("TOWPATH_MODEL")
ORDER = re.compile(r"\b[A-Z]-\d+\b")
STATUSES = {"paid", "shipped", "delivered", "refunded"}


class Order(BaseModel):
    order: str
    status: str


class Report(BaseModel):
    """The current status of every order."""

    orders: list[Order]


def latest_statuses(table: str) -> dict[str, str]:
    rows = sorted(csv.DictReader(table.splitlines()), key=lambda row: row["date"])
    return {row["order"]: row["status"] for row in rows}


def statuses_match_the_rows(candidate: Candidate) -> list[str]:
    """The data must have every order, and neither it nor the text may give one a wrong status."""
    actual = latest_statuses(candidate.inputs["orders.csv"])
    if candidate.data is None:
        return ['Submit the statuses as data too: {"orders": [{"order": ..., "status": ...}]}.']
    stated = [(each.order, each.status) for each in Report.model_validate(candidate.data).orders]
    problems = [f"{order} is missing from the data." for order in sorted(actual.keys() - dict(stated).keys())]
    for line in candidate.text.splitlines():
        words = set(re.findall(r"\w+", line.lower()))
        stated += [(order, status) for order in ORDER.findall(line) for status in words & STATUSES]
    for order, status in dict.fromkeys(stated):
        if order not in actual:
            problems.append(f"There is no order {order}.")
        elif status != actual[order]:
            problems.append(f"{order} is stated as {status}, but its latest row says {actual[order]}.")
    return problems


clerk = create_worker(
    MODEL,
    read_only=True,
    response_format=Report,
    system_prompt="Read /inputs/orders.csv. An order's status is that of its row with the latest date.",
)

supervisor = create_supervisor(
    MODEL,
    workers=[{"name": "clerk", "description": "Looks up the current status of orders.", "graph_id": "clerk"}],
    system_prompt="Write one line for each order, with its current status alone. Submit the clerk's JSON as data.",
    verifiers=[statuses_match_the_rows],
)
