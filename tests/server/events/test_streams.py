import asyncio
import contextlib

import pytest
from langgraph_sdk import get_client
from langgraph_sdk.errors import UnprocessableEntityError

from tests.support.hosts import towpath_host
from tests.support.protocol import PROJECT, collect, new_thread, plan, start, until


def numbers(parts):
    return [part.data["n"] for part in parts if part.event == "custom"]


@pytest.fixture
async def forgetful():
    """A client of a server that keeps events for six seconds."""
    env = {"TOWPATH_HEARTBEAT_SECONDS": 0.5, "TOWPATH_STREAM_RETENTION_SECONDS": 6, "TOWPATH_LEASE_SECONDS": 30}
    with towpath_host(PROJECT / "small.json", env=env) as host:
        async with get_client(url=host.url, api_key=None) as client:
            yield client


async def test_events_outlast_a_long_silence_and_expire_after_the_end(forgetful, control):
    thread, run = await start(forgetful, "plain", control.plan("emit:3", "gate:a", "emit:2"), stream_mode="custom")
    await control.reached("gate:a")
    async with forgetful.http.client.stream("GET", f"/threads/{thread}/runs/{run}/stream") as response:
        beats = 0
        async for line in response.aiter_lines():
            if (beats := beats + (line == ": heartbeat")) == 14:  # Longer than the retention.
                break
    seen = []
    async for part in forgetful.runs.join_stream(thread, run, last_event_id="-1"):
        seen.append(part)
        control.open("a")
    assert numbers(seen) == [0, 1, 2, 0, 1]

    async def expired():
        parts = await collect(forgetful.runs.join_stream(thread, run, last_event_id="-1"))
        return [(part.event, part.data) for part in parts] == [("gap", {"reason": "expired"})]

    await until(expired)


async def test_a_reader_that_stalls_does_not_hold_the_run_and_is_told_of_the_gap(client):
    thread = await new_thread(client)
    parts = client.runs.stream(thread, "plain", input=plan("emit:400x100000"), stream_mode="custom")
    await client.runs.join(thread, (await anext(parts)).data["run_id"])
    rest = await collect(parts)
    assert "gap" in [part.event for part in rest]
    assert numbers(rest) == sorted(set(numbers(rest)))
    assert len(numbers(rest)) < 400


async def test_an_event_past_the_buffer_becomes_a_gap(client):
    parts = await collect(
        client.runs.stream(None, "plain", input=plan("emit:1x3000000", "emit:1"), stream_mode="custom")
    )
    assert [part.data for part in parts[1:]] == [{"reason": "too_large", "mode": "custom"}, {"n": 0, "pad": ""}]


async def test_a_plain_background_run_streams_once_someone_joins(client, control):
    thread, run = await start(client, "plain", control.plan("a", "gate:b"))
    await control.reached("gate:b")
    seen = []
    async for part in client.runs.join_stream(thread, run, last_event_id="-1"):
        seen.append(part.data)
        control.open("b")
    assert [each.get("log") or each["reason"] for each in seen] == ["expired", ["a", "b"]]

    thread, run = await start(client, "plain", plan("a"))
    await client.runs.join(thread, run)
    assert [part.data["log"] for part in await collect(client.runs.join_stream(thread, run))] == [["a"]]


async def test_a_join_picks_among_the_runs_modes(client):
    thread, run = await start(client, "plain", plan("emit:1"), stream_mode=["custom", "updates"])
    parts = await collect(client.runs.join_stream(thread, run, stream_mode="updates"))
    assert [part.event for part in parts] == ["metadata", "updates"]
    with pytest.raises(UnprocessableEntityError, match="debug"):
        await collect(client.runs.join_stream(thread, run, stream_mode="debug"))


async def test_tools_and_subgraphs_report_their_start_and_end(client):
    tools = await collect(client.runs.stream(None, "tooling", input={"messages": []}, stream_mode="tools"))
    began, ended = (part.data for part in tools[1:])
    assert began == {"event": "on_tool_start", "toolCallId": "call-1", "name": "double", "input": {"number": 4}}
    assert (ended["event"], ended["name"], ended["output"]["content"]) == ("on_tool_end", "double", "8")
    lives = await collect(client.runs.stream(None, "nested", input=plan("a", "b"), stream_mode="lifecycle"))
    assert [part.data["event"] for part in lives[1:]] == ["started", "completed"]
    assert {part.event for part in lives[1:]} == {f"lifecycle|{lives[1].data['namespace'][0]}"}


async def test_a_thread_stream_gives_lifecycle_and_state_updates_and_resumes(client):
    thread = await new_thread(client)
    await collect(client.runs.stream(thread, "plain", input=plan("a")))
    await client.threads.update_state(thread, {"log": ["b"]})

    async def first(count, after):
        parts = await client.threads.join_stream(thread, stream_mode=["lifecycle", "state_update"], last_event_id=after)
        async with contextlib.aclosing(parts):
            return [await anext(parts) for _ in range(count)]

    began, ended, updated = await first(3, "-")
    assert (began.data["attempt"], ended.data["status"]) == (1, "run_done")
    assert updated.data["state"]["values"]["log"] == ["a", "b"]
    assert await first(1, ended.id) == [updated]


async def test_a_thread_stream_that_drops_before_its_first_event_misses_nothing(client, http):
    thread = await new_thread(client)
    await collect(client.runs.stream(thread, "plain", input=plan("before")))
    async with http.stream("GET", f"/threads/{thread}/stream?stream_mode=lifecycle") as response:
        address = response.headers["location"]
    meanwhile = await collect(client.runs.stream(thread, "plain", input=plan("meanwhile")))
    async with contextlib.aclosing(client.http.stream(address, "GET")) as parts:
        assert (await asyncio.wait_for(anext(parts), 30)).data["run_id"] == meanwhile[0].data["run_id"]


async def test_fifty_open_streams_leave_other_requests_answered(client, control):
    streams = [
        asyncio.create_task(collect(client.runs.stream(None, "plain", input=control.plan("gate:a")))) for _ in range(50)
    ]
    await control.reached("gate:a", times=50)
    assert (await client.runs.wait(None, "plain", input=plan("b")))["log"] == ["b"]
    control.open("a")
    assert [parts[-1].data["log"] for parts in await asyncio.gather(*streams)] == [["a"]] * 50


async def test_the_deprecated_dialect_names_its_replacement(client):
    for route in ("commands", "stream/events"):
        with pytest.raises(UnprocessableEntityError, match=r"runs\.stream\(\)"):
            await client.http.post(f"/threads/{await new_thread(client)}/{route}", json={})


async def test_a_stream_resumes_exactly_after_any_of_its_events(client):
    thread = await new_thread(client)
    parts = await collect(client.runs.stream(thread, "plain", input=plan("emit:4"), stream_mode="custom"))
    run = parts[0].data["run_id"]
    rests = await asyncio.gather(
        *(collect(client.runs.join_stream(thread, run, last_event_id=part.id)) for part in parts)
    )
    assert rests == [parts[position:] for position in range(1, 6)]
