"""Sessions that have expired are deleted in the background."""

import asyncio
from types import SimpleNamespace

import pytest
from langgraph.store.memory import InMemoryStore

from towpath_api.auth.sessions import Sessions
from towpath_api.jobs import retention
from towpath_graphs.runtime.store import GraphStore
from towpath_store.namespaces import SESSIONS


@pytest.mark.unit
async def test_retention_deletes_an_expired_session_and_keeps_a_live_one(monkeypatch):
    monkeypatch.setattr(retention, "LONGEST_PAUSE", 0.01)
    host = SimpleNamespace(store=GraphStore(InMemoryStore()))
    sessions = Sessions(host)
    await sessions.begin("old", "ben", 0)
    live = await sessions.begin("new", "ann", 100)
    assert len(await host.store.search(SESSIONS)) == 2
    jobs = SimpleNamespace(host=host, settings=SimpleNamespace(retention_days=None))
    running = asyncio.create_task(retention.run_retention(jobs))
    try:
        async with asyncio.timeout(30):
            while len(await host.store.search(SESSIONS)) == 2:
                await asyncio.sleep(0.01)
    finally:
        running.cancel()
    assert await sessions.key_of(live) == "new"
