"""A job's first revision."""

import secrets

from towpath_api.state.job import settle
from towpath_api.state.snapshot import Book, Draft
from towpath_api.state.transitions import order
from towpath_store.job_record import Brief, Head
from towpath_store.namespaces import Space
from towpath_store.task_record import Entry

PROMPT_CHARS = 1_000


def new_book(
    space: Space,
    owner: str,
    brief: Brief,
    model: str | None,
    now: float,
    *,
    graph_id: str = "supervisor",
    base_url: str = "",
) -> Book:
    """A job whose supervisor has the order to start."""
    spec = brief.spec
    head = Head(
        id=space.job,
        owner=owner,
        ticket=secrets.token_hex(16),
        prompt=spec.prompt[:PROMPT_CHARS],
        metadata=spec.metadata,
        model=model,
        chosen_model=spec.model,
        webhook=spec.webhook,
        page_url=f"{base_url}/jobs/{space.job}",
        limits=spec.limits,
        supervisor=Entry(id=space.job, worker="supervisor", graph_id=graph_id, description=""),
        created_at=now,
        updated_at=now,
    )
    draft = Draft(Book(space, head, brief, {}), now)
    order(draft, draft.head.supervisor, "start")
    settle(draft)
    return draft.seal()[0]
