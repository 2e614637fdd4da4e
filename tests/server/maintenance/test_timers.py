"""Crons, expiry and webhooks."""

import asyncio
import contextlib
import json
import uuid
from datetime import UTC, datetime, timedelta

import pytest
from langgraph_sdk.errors import UnprocessableEntityError

from tests.support.protocol import log_of, new_thread, plan, until
from towpath_common.url_policy import UrlPolicy, UrlRefused
from towpath_server.maintenance import crons, webhooks


@contextlib.asynccontextmanager
async def receiver(*statuses, headers=""):
    """A loopback server that answers with each status in turn. Yields its port and the (head, body) it gets."""
    received = []

    async def answer(reader, writer):
        head = (await reader.readuntil(b"\r\n\r\n")).decode().lower()
        received.append((head, await reader.readexactly(int(head.split("content-length: ")[1].split()[0]))))
        writer.write(f"HTTP/1.1 {statuses[len(received) - 1]} X\r\n{headers}content-length: 0\r\n\r\n".encode())
        writer.close()

    async with await asyncio.start_server(answer, "127.0.0.1", 0) as server:
        yield server.sockets[0].getsockname()[1], received


def resolving_to(*addresses):
    async def resolve(host):
        return addresses

    return resolve


async def test_a_cron_fires_each_time_once_until_its_end(client):
    thread, tag = await new_thread(client), {"tag": uuid.uuid4().hex}
    began = datetime.now(UTC)
    options = {"schedule": "* * * * * *", "input": plan("a"), "end_time": began + timedelta(hours=1)}
    cron = await client.crons.create_for_thread(thread, "plain", **options)
    loose = await client.crons.create("plain", metadata=tag, on_run_completed="keep", **options)
    await until(lambda: client.runs.list(thread))
    await until(lambda: client.threads.count(metadata=tag))
    for each in (loose, cron):
        await client.crons.update(each["cron_id"], end_time=datetime.now(UTC) + timedelta(seconds=1.5))

    async def over():
        ended = (await client.crons.search(thread_id=thread))[0]["next_run_date"] is None
        return ended and (await client.threads.get(thread))["status"] == "idle"

    await until(over)
    runs = await client.runs.list(thread, limit=1000)
    assert 1 <= len(runs) == len({run["created_at"][:19] for run in runs}) == len(await log_of(client, thread))
    assert runs[0]["metadata"]["cron_id"] == cron["cron_id"]
    assert await client.threads.count(metadata=tag) <= (datetime.now(UTC) - began).total_seconds() + 1


@pytest.mark.parametrize(
    ("saved", "coming"),
    [("2026-10-25T00:10", "2026-10-25T00:30"), ("2026-10-25T01:10", "2026-10-26T01:30")],
    ids=["the first 02:10 in Paris", "the second"],
)
def test_a_cron_saved_in_the_repeated_hour_fires_once(saved, coming):
    cron = {"schedule": "30 2 * * *", "timezone": "Europe/Paris", "enabled": True, "end_time": None}
    assert crons.next_date(cron, datetime.fromisoformat(f"{saved}Z").timestamp()).startswith(coming)


async def test_threads_and_items_expire(client):
    root = uuid.uuid4().hex
    doomed = await new_thread(client, ttl=0.01)
    trimmed = await new_thread(client)
    await client.runs.wait(trimmed, "delta", input=plan("a", "b"))
    await client.threads.update(trimmed, metadata={}, ttl={"ttl": 60, "strategy": "keep_latest"})
    assert (await client.threads.get(trimmed, include=["ttl"]))["ttl"]["strategy"] == "keep_latest"
    await client.threads.update(trimmed, metadata={}, ttl={"ttl": 0.01, "strategy": "keep_latest"})
    await client.store.put_item([root], "doomed", {}, ttl=0.01)
    await client.store.put_item([root], "read", {}, ttl=60)

    async def expired():
        assert await client.store.get_item([root], "read")
        left = await client.threads.search(ids=[doomed]) or await client.store.get_item(
            [root], "doomed", refresh_ttl=False
        )
        return not left and len(await client.threads.get_history(trimmed)) == 1

    await until(expired)
    assert await log_of(client, trimmed) == ["a", "b"]


async def test_a_webhook_carries_the_result_and_is_tried_again(client):
    async with receiver(503, 200) as (port, received):
        run = await client.runs.create(None, "plain", input=plan("a"), webhook=f"http://127.0.0.1:{port}/done")
        await until(lambda: len(received) == 2)
    sent = json.loads(received[1][1])
    assert (sent["run_id"], sent["status"], sent["values"]["log"]) == (run["run_id"], "success", ["a"])


async def test_a_run_with_a_forbidden_webhook_is_refused(client):
    async with receiver(200) as (port, received):
        for url in ("/ok", f"http://localhost:{port}/"):
            with pytest.raises(UnprocessableEntityError, match="webhook"):
                await client.runs.create(None, "plain", input=plan("a"), webhook=url)
    assert received == []


async def test_the_check_refuses_a_name_that_resolves_to_a_private_address():
    async with receiver(200) as (port, received):
        with pytest.raises(UrlRefused, match="TOWPATH_WEBHOOK_ALLOW_HOSTS"):
            await webhooks.post(UrlPolicy("", resolving_to("127.0.0.1")), f"https://hooks.example:{port}/", b"{}")
    assert received == []


async def test_the_check_connects_to_the_address_it_checked_and_follows_no_redirect():
    async with receiver(307, 200, headers="location: /elsewhere\r\n") as (port, received):
        policy = UrlPolicy("other.example, Hooks.Example", resolving_to("127.0.0.1"))
        assert await webhooks.post(policy, f"http://hooks.example:{port}/", b"{}") == 307
    assert [f"host: hooks.example:{port}" in head for head, _ in received] == [True]
